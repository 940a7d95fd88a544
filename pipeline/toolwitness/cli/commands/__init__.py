"""One module for each command. It parses, calls a service, and prints."""
