"""Replacing credentials, secrets, card numbers and email addresses with tokens, before anything is kept."""
