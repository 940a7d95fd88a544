"""HTTP: intake routes, probes and metrics."""
