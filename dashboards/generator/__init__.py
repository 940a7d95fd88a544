"""The source of the Grafana dashboards and alert rules: `python -m dashboards.generator` writes them."""
