"""Reads and validates the TOOLWITNESS_* variables and toolwitness.toml."""

import os
import re
import tomllib
from difflib import get_close_matches
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError
from pydantic_core import ErrorDetails
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from toolwitness.cli.defaults import FILE, MAX_CALL_TIMEOUT, MAX_CAP, PREFIX, overlaid
from toolwitness.findings.review import MAX_REVIEWER_CHARS, is_reviewer_name
from toolwitness.memory import parse_size
from toolwitness.output.terminal import CommandError, warn

_JSON_EXAMPLES = {
    "regenerate_on": '["duplicate"]',
    "agent_caps": '{"researcher": 20000}',
    "tool_caps": '{"search_logs": 80000}',
    "mask_patterns": '{"employee": "EMP-[0-9]{8}"}',
    "otlp_topics": '["otlp_spans"]',
    "kafka_options": '{"security.protocol": "SASL_SSL"}',
    "reviewer_tokens": '{"NAME": "A-LONG-RANDOM-TOKEN"}',
}
_SHORTEST_REVIEWER_TOKEN = 16
_LONGEST_RETENTION_DAYS = 36_500


def _no_boolean(value: object) -> object:
    if isinstance(value, bool):  # pydantic would read `true` as 1
        raise ValueError("a number is needed")
    return value


def _as_properties(table: object, prefix: str = "") -> Any:
    """As librdkafka wants them. TOML reads an unquoted `sasl.username` as a table within a table."""
    if not isinstance(table, dict):
        return table
    properties: dict[str, Any] = {}
    for key, value in table.items():
        if isinstance(value, dict):
            properties |= _as_properties(value, f"{prefix}{key}.")
        else:
            properties[prefix + key] = str(value).lower() if isinstance(value, int | float) else value
    return properties


def _fit_for_a_header(token: str) -> str:
    if not re.fullmatch("[!-~]+", token := token.strip()):
        raise ValueError("it must be ASCII letters, digits or punctuation, without spaces")
    return token


def _http_url(url: str) -> str:
    if not re.fullmatch(r"https?://[^\s/?#@]+(/[^\s?#]*)?", url := url.strip()):
        raise ValueError("it must be a collector's base URL without a password, such as http://127.0.0.1:4319")
    return url


def _webhook_url(url: str) -> str:
    if not re.fullmatch(r"(?i:https?)://[^\s/?#]+([/?][^\s#]*)?", url := url.strip()):
        raise ValueError("it must be a URL that starts with https:// or http://")
    return url


def _folder_or_url(place: str) -> str:
    return _webhook_url(place) if "://" in place else place


def _alertmanager_url(url: str) -> str:
    if not re.fullmatch(r"(?i:https?)://[^\s/?#]+(/[^\s?#]*)?", url := url.strip()):
        raise ValueError("it must be Alertmanager's base URL, such as http://127.0.0.1:9093")
    return url.rstrip("/").removesuffix("/api/v2/alerts")


def _site_url(url: str) -> str:
    if not re.fullmatch(
        r"https?://([a-z0-9_.-]+|\[[0-9a-f:]+\])(:[0-9]{1,5})?", url := url.strip().lower().rstrip("/")
    ):
        raise ValueError("it must be a scheme and a host with no path, such as https://audit.example.com")
    return url


def _one_each(tokens: dict[str, str]) -> dict[str, str]:
    if not all(map(is_reviewer_name, tokens)):
        raise ValueError(f"a name must be 1 to {MAX_REVIEWER_CHARS} printable characters, with no space around them")
    if any(len(token) < _SHORTEST_REVIEWER_TOKEN for token in tokens.values()):
        raise ValueError(f"a token needs at least {_SHORTEST_REVIEWER_TOKEN} characters; try `openssl rand -hex 24`")
    if len(set(tokens.values())) < len(tokens):
        raise ValueError("two reviewers have the same token, so their decisions could not be told apart")
    return tokens


Token = Annotated[str, AfterValidator(_fit_for_a_header)]
Cap = Annotated[int, Field(gt=0, le=MAX_CAP), BeforeValidator(_no_boolean)]


class Configuration(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, extra="forbid")

    store: str | None = None
    cap: Cap | None = None
    agent_caps: dict[str, Cap] | None = None
    tool_caps: dict[str, Cap] | None = None
    call_timeout: Annotated[float, Field(ge=0, le=MAX_CALL_TIMEOUT), BeforeValidator(_no_boolean)] | None = None
    tokenizer: str | None = None
    require_gateway: bool | None = None
    regenerate_on: tuple[str, ...] | None = None
    polling_tools: tuple[str, ...] | None = None
    retention_days: Annotated[float, Field(gt=0, le=_LONGEST_RETENTION_DAYS), BeforeValidator(_no_boolean)] | None = (
        None
    )
    memory: Annotated[int, BeforeValidator(parse_size)] | None = None
    mask: str | list[str] | None = None
    mask_patterns: dict[str, str] | None = None
    mask_key: str | None = None
    signing_key: str | None = None
    checkpoints: Annotated[str, AfterValidator(_folder_or_url)] | None = None
    kafka: str | None = None
    topic: str | None = None
    findings_topic: str | None = None
    group: str | None = None
    otlp_topics: tuple[str, ...] | None = None
    kafka_options: Annotated[dict[str, str], BeforeValidator(_as_properties)] | None = None
    ingest_token: Token | None = None
    reviewer_tokens: Annotated[dict[str, Token], AfterValidator(_one_each)] | None = None
    public_url: Annotated[str, AfterValidator(_site_url)] | None = None
    alert_webhook: Annotated[str, AfterValidator(_webhook_url)] | None = None
    alertmanager: Annotated[str, AfterValidator(_alertmanager_url)] | None = None
    telemetry_endpoint: Annotated[str, AfterValidator(_http_url)] | None = None


def read_configuration() -> dict[str, Any]:
    """The settings that are given, valid and typed."""
    variables = _read_variables()
    try:
        return Configuration(**overlaid(_read_file(), variables)).model_dump(exclude_none=True)
    except ValidationError as error:
        raise CommandError("\n".join(_explain(fault, variables) for fault in error.errors())) from error


def _read_file() -> dict[str, Any]:
    try:
        values = tomllib.loads(FILE.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise CommandError(f"{FILE} cannot be read as TOML in UTF-8: {error}") from error
    for key in values.keys() - Configuration.model_fields.keys():
        near = get_close_matches(key.lower(), Configuration.model_fields, 1)
        hint = f"Did you mean {near[0]}?" if near else f"The settings are {', '.join(Configuration.model_fields)}."
        raise CommandError(f"{FILE}: there is no setting {key}. {hint}")
    return values


def _read_variables() -> dict[str, Any]:
    # Only a warning: the environment is shared, and Kubernetes fills it with TOOLWITNESS_PORT and the like.
    for variable in os.environ:
        name = variable.removeprefix(PREFIX).lower()
        if variable.startswith(PREFIX) and name not in Configuration.model_fields:
            for near in get_close_matches(name, Configuration.model_fields, 1, cutoff=0.8):
                warn(f"{variable} is not a setting, and is ignored. Did you mean {PREFIX}{near.upper()}?")
    try:
        return EnvSettingsSource(Configuration)()
    except SettingsError as error:
        name = next(name for name in _JSON_EXAMPLES if name in str(error))
        raise CommandError(f"{PREFIX}{name.upper()} must be JSON, such as {_JSON_EXAMPLES[name]}.") from error


def _explain(fault: ErrorDetails, variables: dict[str, Any]) -> str:
    name = str(fault["loc"][0])
    origin = PREFIX + name.upper() if name in variables else FILE
    # The value is left out, since it may be a secret.
    where = name if name == "reviewer_tokens" else ".".join(map(str, fault["loc"]))  # a token may be given as a name
    return f"{origin}: {where} is not valid. {fault['msg']}."
