"""Assembling `serve` and `worker` from the parts below, and running them."""
