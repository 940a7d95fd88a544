"""Taking events and telemetry over HTTP and gRPC."""
