"""Histories: read once for their conversation, paired, checked for faults, and told as a transcript."""
