"""HTTP: intake routes and probes."""
