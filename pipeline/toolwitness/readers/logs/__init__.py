"""The logs that coding agents and gateways write by themselves."""
