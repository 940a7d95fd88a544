"""Every generated file."""

import json
from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from dashboards.generator import citations, health, overflow, overview, pairing, problems, review
from dashboards.generator.alerts import alert_rules

FOLDER = Path(__file__).parents[1]


def generated_files() -> dict[str, str]:
    """By their paths within FOLDER."""
    boards = [module.build() for module in (overview, problems, overflow, pairing, citations, review, health)]
    files: dict[str, object] = {f"json/{board.uid}.json": board for board in boards}
    files["provisioning/alerting/toolwitness.json"] = alert_rules()
    return {name: json.dumps(model, cls=JSONEncoder, indent=2, sort_keys=True) + "\n" for name, model in files.items()}
