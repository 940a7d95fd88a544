"""One module per check: small pure functions from facts to a verdict."""
