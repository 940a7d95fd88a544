"""Settings: flags, then TOOLWITNESS_* variables, then ./toolwitness.toml."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from toolwitness.cli.defaults import DEFAULT_STORE, FILE, PREFIX, overlaid
from toolwitness.findings.policy import Policy
from toolwitness.kafka.settings import BrokerError, KafkaSettings
from toolwitness.masking.rules import MaskingError, MaskSettings, kinds_in
from toolwitness.memory import set_budget
from toolwitness.output.terminal import CommandError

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
    masking: MaskSettings = MaskSettings()
    signing_key: str | None = None  # a file
    checkpoints: str | None = None  # a folder, or a URL that may be a secret


def load_settings(**flags: Any) -> Settings:
    """A flag that is None was not given. Click has validated the others. Sets the process's memory budget."""
    values: dict[str, Any] = {}
    if FILE.exists() or any(variable.upper().startswith(PREFIX) for variable in os.environ):
        # Only now, because importing pydantic-settings is a fifth of what `check` takes on one request.
        from toolwitness.settings.model import read_configuration

        values = read_configuration()
    flags = {name: value for name, value in flags.items() if value is not None}
    values = overlaid(values, flags)
    set_budget(values.pop("memory", None))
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
    webhook, alertmanager = values.pop("alert_webhook", None), values.pop("alertmanager", None)
    retention_days = values.pop("retention_days", None)
    masking = _take_masking(values)
    signing_key, checkpoints = values.pop("signing_key", None), values.pop("checkpoints", None)
    store = values.pop("store", DEFAULT_STORE)
    if values.get("tokenizer") == "":  # switches off one that is configured or stored
        values["tokenizer"] = None
    return Settings(
        store=store,
        masking=masking,
        policy=Policy(**values),
        kafka=kafka,
        ingest_token=token,
        telemetry_endpoint=endpoint,
        policy_changes=values,
        reviewer_tokens=reviewers,
        public_url=public_url,
        alert_webhook=webhook,
        alertmanager=alertmanager,
        retention_days=retention_days,
        signing_key=signing_key,
        checkpoints=checkpoints,
    )


def _take_masking(values: dict[str, Any]) -> MaskSettings:
    try:
        return MaskSettings(
            kinds_in(values.pop("mask", ())), values.pop("mask_patterns", None), values.pop("mask_key", None)
        )
    except MaskingError as error:
        raise CommandError(str(error)) from None


def _take_kafka(values: dict[str, Any]) -> KafkaSettings | None:
    servers, options = values.pop("kafka", "").strip(), values.pop("kafka_options", {})
    names = {name: values.pop(name) for name in _KAFKA_NAMES if name in values}
    try:
        return KafkaSettings(servers, options=options, **names) if servers else None
    except BrokerError as error:
        raise CommandError(str(error)) from error
