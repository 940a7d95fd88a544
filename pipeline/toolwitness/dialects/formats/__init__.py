"""One module for each format of messages."""
