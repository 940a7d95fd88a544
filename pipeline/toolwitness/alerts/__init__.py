"""Spike rules, and telling someone."""
