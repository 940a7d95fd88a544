"""The one reader, from an event to its history and its answer."""
