"""Recording from frameworks and from the providers' SDKs."""
