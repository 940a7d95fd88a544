"""Summarising a conversation's histories at a cost that follows what is new in each."""
