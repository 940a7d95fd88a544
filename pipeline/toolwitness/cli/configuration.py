"""Reads and validates the TOOLWITNESS_* variables and toolwitness.toml."""

import os
import tomllib
from difflib import get_close_matches
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, ValidationError
from pydantic_core import ErrorDetails
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from toolwitness.cli.settings import FILE, MAX_CAP, PREFIX
from toolwitness.cli.terminal import Failure, warn

_YEAR = 365 * 24 * 3600


def _no_boolean(value: object) -> object:
    if isinstance(value, bool):  # pydantic would read `true` as 1
        raise ValueError("a number is needed")
    return value


Cap = Annotated[int, Field(gt=0, le=MAX_CAP), BeforeValidator(_no_boolean)]


class Configuration(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, extra="forbid")

    store: str | None = None
    cap: Cap | None = None
    agent_caps: dict[str, Cap] | None = None
    call_timeout: Annotated[float, Field(ge=0, le=_YEAR), BeforeValidator(_no_boolean)] | None = None
    tokenizer: str | None = None


def read_configuration() -> dict[str, Any]:
    """The settings that are given, valid and typed."""
    variables = _read_variables()
    try:
        return Configuration(**(_read_file() | variables)).model_dump(exclude_none=True)
    except ValidationError as error:
        raise Failure("\n".join(_explain(fault, variables) for fault in error.errors())) from error


def _read_file() -> dict[str, Any]:
    try:
        values = tomllib.loads(FILE.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise Failure(f"{FILE} cannot be read as TOML in UTF-8: {error}") from error
    for key in values.keys() - Configuration.model_fields.keys():
        near = get_close_matches(key.lower(), Configuration.model_fields, 1)
        hint = f"Did you mean {near[0]}?" if near else f"The settings are {', '.join(Configuration.model_fields)}."
        raise Failure(f"{FILE}: there is no setting {key}. {hint}")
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
        raise Failure(f'{PREFIX}AGENT_CAPS must be a JSON object, such as {{"researcher": 20000}}.') from error


def _explain(fault: ErrorDetails, variables: dict[str, Any]) -> str:
    name = str(fault["loc"][0])
    origin = PREFIX + name.upper() if name in variables else FILE
    # The value is left out, since a store's URL may hold a password.
    return f"{origin}: {'.'.join(map(str, fault['loc']))} is not valid. {fault['msg']}."
