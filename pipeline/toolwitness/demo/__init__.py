"""Synthetic agent traffic, for trying the product with no agent at hand."""
