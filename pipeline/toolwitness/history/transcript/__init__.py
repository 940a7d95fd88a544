"""A conversation's histories as one sequence of messages."""
