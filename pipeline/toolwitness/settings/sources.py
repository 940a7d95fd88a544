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
from toolwitness.events.values import excerpt
from toolwitness.memory import set_budget
from toolwitness.settings.model import KAFKA_NAMES, ProjectSettings, Settings, flag_of
from toolwitness.settings.projects import DEFAULT_PROJECT
from toolwitness.terminal import warn

FILE = Path("toolwitness.toml")
PREFIX = "TOOLWITNESS_"

_FIELDS = Settings.model_fields
_LEVELS = {"kafka_options": 1, "oidc": 1, "projects": 2}


def load_settings(**flags: Any) -> Settings:
    """A flag that is None was not given. Sets the process's memory budget."""
    flags = {name: value for name, value in flags.items() if value is not None}
    variables, file = _read_variables(), _read_file()
    try:
        settings = Settings(**_overlaid(_overlaid(file, variables), flags))
    except ValidationError as error:
        raise UserError("\n".join(_explain(fault, flags, variables) for fault in error.errors())) from error
    if settings.broker is None and (idle := flags.keys() & {*KAFKA_NAMES, "kafka_options"}):
        raise UserError(f"{flag_of(min(idle))[0]} needs a broker. Name one with --kafka.")
    for name in settings.projects.keys() - file.get("projects", settings.projects).keys():
        warn(f"The project {name} is in {PREFIX}PROJECTS, but not among those in {FILE}. Is it misspelt?")
    _check_access(settings)
    if (project := settings.project) != DEFAULT_PROJECT:
        if project not in settings.projects:
            known = ", ".join([DEFAULT_PROJECT, *settings.projects])
            raise UserError(f"The settings have no project {excerpt(project, 60)!r}. They have {known}.")
        own = flags.keys() & ProjectSettings.model_fields.keys()  # a flag wins over a project's setting too
        settings = settings.of(project).model_copy(update={name: getattr(settings, name) for name in own})
    set_budget(settings.memory)
    return settings


def _check_access(settings: Settings) -> None:
    projects = {DEFAULT_PROJECT: settings, **settings.projects}
    holders: dict[str, str] = {}  # by token
    for name, each in projects.items():
        if each.ingest_token in settings.reviewer_tokens.values():
            raise UserError(
                "The ingest token is also a reviewer's, so agents could review themselves. Give each its own."
            )
        if each.ingest_token and (first := holders.setdefault(each.ingest_token, name)) != name:
            advice = f" {PREFIX}INGEST_TOKEN is that of `default`; to send as {name}, give only --project."
            raise UserError(
                f"The projects {first} and {name} have the same ingest token.{advice * (first == DEFAULT_PROJECT)}"
            )
        if (
            not settings.oidc
            and settings.reviewer_tokens
            and (unknown := (each.members or {}).keys() - settings.reviewer_tokens.keys())
        ):
            warn(f"The member {excerpt(min(unknown), 60)} of {name} is not in reviewer_tokens, and `oidc` is not set.")
    topics = [topic for each in projects.values() for topic in set(each.otlp_topics)]
    if len(set(topics)) < len(topics):
        raise UserError("Two projects read the same topic of a Collector. Give each its own.")


def _overlaid(weaker: dict[str, Any], stronger: dict[str, Any]) -> dict[str, Any]:
    """Some tables are overlaid key by key, so that a secret can come from elsewhere than the rest."""

    def merged(below: Any, above: Any, levels: int) -> Any:
        if not (levels and isinstance(below, dict) and isinstance(above, dict)):
            return above
        return below | {key: merged(below.get(key), value, levels - 1) for key, value in above.items()}

    return weaker | {name: merged(weaker.get(name), value, _LEVELS.get(name, 0)) for name, value in stronger.items()}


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
    where = (
        name if name == "reviewer_tokens" else ".".join(map(str, fault["loc"])).removesuffix(".[key]")
    )  # a token may be given as a name
    why = f"{fault['input']!r} is not a whole number" if fault["type"] == "int_parsing" else fault["msg"]
    if fault["type"] == "extra_forbidden" and name == "projects":
        near = get_close_matches(str(fault["loc"][-1]).lower(), ProjectSettings.model_fields, 1)
        why = f"a project has no such setting{f'; {near[0]} is the nearest' if near else ''}"
    why = why.removeprefix("Value error, ").rstrip(".")
    return f"{origin}: {where} is not valid. {why[:1].upper()}{why[1:]}."
