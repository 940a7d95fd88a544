"""Batch in, findings out: conversation state and deadlines."""
