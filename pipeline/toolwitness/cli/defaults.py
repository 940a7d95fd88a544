"""Where settings come from, their defaults and bounds, and how one source overrides another."""

from pathlib import Path
from typing import Any

FILE = Path("toolwitness.toml")
PREFIX = "TOOLWITNESS_"
DEFAULT_STORE = "./.toolwitness"
DEFAULT_PORT = 4318
DEFAULT_GRPC_PORT = 4317
MAX_CAP = 2**53 - 1
MAX_CALL_TIMEOUT = 365 * 24 * 3600


def overlaid(weaker: dict[str, Any], stronger: dict[str, Any]) -> dict[str, Any]:
    """Kafka's options are overlaid one by one, so that a password can come from elsewhere than the rest."""
    values = weaker | stronger
    below, above = weaker.get("kafka_options"), stronger.get("kafka_options")
    if isinstance(below, dict) and isinstance(above, dict):
        values["kafka_options"] = below | above
    return values
