"""Settings come from flags, then TOOLWITNESS_* variables, then ./toolwitness.toml."""

import json
import os
import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from toolwitness.errors import UserError
from toolwitness.memory import set_budget
from toolwitness.settings.model import KAFKA_NAMES, Settings, flag_of
from toolwitness.terminal import warn

FILE = Path("toolwitness.toml")
PREFIX = "TOOLWITNESS_"

_FIELDS = Settings.model_fields


def load_settings(**flags: Any) -> Settings:
    """A flag that is None was not given. Sets the process's memory budget."""
    flags = {name: value for name, value in flags.items() if value is not None}
    variables = _read_variables()
    try:
        settings = Settings(**_overlaid(_overlaid(_read_file(), variables), flags))
    except ValidationError as error:
        raise UserError("\n".join(_explain(fault, flags, variables) for fault in error.errors())) from error
    if settings.broker is None and (idle := flags.keys() & {*KAFKA_NAMES, "kafka_options"}):
        raise UserError(f"{flag_of(min(idle))[0]} needs a broker. Name one with --kafka.")
    if settings.ingest_token in settings.reviewer_tokens.values():
        raise UserError("The ingest token is also a reviewer's, so agents could review themselves. Give each its own.")
    set_budget(settings.memory)
    return settings


def _overlaid(weaker: dict[str, Any], stronger: dict[str, Any]) -> dict[str, Any]:
    """Kafka's options are overlaid one by one, so that a password can come from elsewhere than the rest."""
    below, above = weaker.get("kafka_options"), stronger.get("kafka_options")
    both = {"kafka_options": below | above} if isinstance(below, dict) and isinstance(above, dict) else {}
    return weaker | stronger | both


def _read_file() -> dict[str, Any]:
    try:
        values = tomllib.loads(FILE.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise UserError(f"{FILE} cannot be read as TOML in UTF-8: {error}") from error
    for key in values.keys() - _FIELDS.keys():
        near = get_close_matches(key.lower(), _FIELDS, 1)
        hint = f"Did you mean {near[0]}?" if near else f"The settings are {', '.join(_FIELDS)}."
        raise UserError(f"{FILE}: there is no setting {key}. {hint}")
    return values


def _read_variables() -> dict[str, Any]:
    values = {}
    for variable, text in os.environ.items():
        if not (variable.upper().startswith(PREFIX) and text):
            continue
        if field := _FIELDS.get(name := variable[len(PREFIX) :].lower()):
            try:
                values[name] = json.loads(text) if field.examples else text
            except ValueError:
                raise UserError(f"{variable} must be JSON, such as {field.examples and field.examples[0]}.") from None
        # Only a warning: the environment is shared, and Kubernetes fills it with TOOLWITNESS_PORT and the like.
        elif near := get_close_matches(name, _FIELDS, 1, cutoff=0.8):
            warn(f"{variable} is not a setting, and is ignored. Did you mean {PREFIX}{near[0].upper()}?")
    return values


def _explain(fault: ErrorDetails, flags: dict[str, Any], variables: dict[str, Any]) -> str:
    name = str(fault["loc"][0])
    is_flag = name in flags and name != "kafka_options"  # whose flag can only give valid ones
    origin = flag_of(name)[0] if is_flag else PREFIX + name.upper() if name in variables else FILE
    where = name if name == "reviewer_tokens" else ".".join(map(str, fault["loc"]))  # a token may be given as a name
    why = f"{fault['input']!r} is not a whole number" if fault["type"] == "int_parsing" else fault["msg"]
    why = why.removeprefix("Value error, ").rstrip(".")
    return f"{origin}: {where} is not valid. {why[:1].upper()}{why[1:]}."
