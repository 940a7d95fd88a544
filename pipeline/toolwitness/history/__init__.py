"""Histories: read once for their conversation, paired, checked for problems, and told as a transcript."""
