"""Settings: flags, then TOOLWITNESS_* variables, then ./toolwitness.toml."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from toolwitness.cli.terminal import CommandError
from toolwitness.findings.policy import Policy
from toolwitness.kafka.settings import BrokerError, KafkaSettings

FILE = Path("toolwitness.toml")
PREFIX = "TOOLWITNESS_"
DEFAULT_STORE = "./.toolwitness"
MAX_CAP = 2**53 - 1
MAX_CALL_TIMEOUT = 365 * 24 * 3600

_KAFKA_NAMES = ("topic", "findings_topic", "group", "otlp_topics")


class Settings(NamedTuple):
    store: str
    policy: Policy
    kafka: KafkaSettings | None = None
    ingest_token: str | None = None
    telemetry_endpoint: str | None = None
    policy_changes: Mapping[str, Any] = {}  # the policy's settings that were given, not defaults
    reviewer_tokens: Mapping[str, str] = {}  # by name
    public_url: str | None = None
    alert_webhook: str | None = None  # a secret
    alertmanager: str | None = None  # may hold a password
    retention_days: float | None = None  # None keeps everything


def load_settings(**flags: Any) -> Settings:
    """A flag that is None was not given. Click has validated the others."""
    values: dict[str, Any] = {}
    if FILE.exists() or any(variable.upper().startswith(PREFIX) for variable in os.environ):
        # Only now, because importing pydantic-settings is a fifth of what `check` takes on one request.
        from toolwitness.cli.configuration import read_configuration

        values = read_configuration()
    flags = {name: value for name, value in flags.items() if value is not None}
    values = overlaid(values, flags)
    kafka = _take_kafka(values)
    if kafka is None and (idle := flags.keys() & {*_KAFKA_NAMES, "kafka_options"}):
        flag = min(idle).replace("_", "-").removesuffix("s")  # a flag that repeats is named in the singular
        raise CommandError(f"--{flag} needs a broker. Name one with --kafka.")
    token, endpoint = values.pop("ingest_token", None), values.pop("telemetry_endpoint", None)
    reviewers, public_url = values.pop("reviewer_tokens", {}), values.pop("public_url", None)
    if token in reviewers.values():
        raise CommandError(
            "The ingest token is also a reviewer's, so agents could review themselves. Give each its own."
        )
    receivers = values.pop("alert_webhook", None), values.pop("alertmanager", None)
    retention_days = values.pop("retention_days", None)
    store = values.pop("store", DEFAULT_STORE)
    if values.get("tokenizer") == "":  # switches off one that is configured or stored
        values["tokenizer"] = None
    return Settings(
        store,
        Policy(**values),
        kafka,
        token,
        endpoint,
        values,
        reviewers,
        public_url,
        *receivers,
        retention_days=retention_days,
    )


def overlaid(weaker: dict[str, Any], stronger: dict[str, Any]) -> dict[str, Any]:
    """Kafka's options are overlaid one by one, so that a password can come from elsewhere than the rest."""
    values = weaker | stronger
    below, above = weaker.get("kafka_options"), stronger.get("kafka_options")
    if isinstance(below, dict) and isinstance(above, dict):
        values["kafka_options"] = below | above
    return values


def _take_kafka(values: dict[str, Any]) -> KafkaSettings | None:
    servers, options = values.pop("kafka", "").strip(), values.pop("kafka_options", {})
    names = {name: values.pop(name) for name in _KAFKA_NAMES if name in values}
    try:
        return KafkaSettings(servers, options=options, **names) if servers else None
    except BrokerError as error:
        raise CommandError(str(error)) from error
