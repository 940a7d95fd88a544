"""Folds a conversation's events into subjects and findings, which are the same in any order of arrival."""
