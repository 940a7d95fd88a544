"""Adding to a store, and erasing from it."""
