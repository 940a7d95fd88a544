"""Settings: flags, then TOOLWITNESS_* variables, then ./toolwitness.toml."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from toolwitness.checks.policy import Policy

FILE = Path("toolwitness.toml")
PREFIX = "TOOLWITNESS_"
DEFAULT_STORE = "./.toolwitness"
MAX_CAP = 2**53 - 1


class Settings(NamedTuple):
    store: str
    policy: Policy


def load_settings(**flags: Any) -> Settings:
    """A flag that is None was not given. Click has validated the others."""
    values: dict[str, Any] = {}
    if FILE.exists() or any(variable.upper().startswith(PREFIX) for variable in os.environ):
        # Only now, because importing pydantic-settings is a fifth of what `check` takes on one request.
        from toolwitness.cli.configuration import read_configuration

        values = read_configuration()
    values |= {name: value for name, value in flags.items() if value is not None}
    store, tokenizer = values.pop("store", DEFAULT_STORE), values.pop("tokenizer", None)
    return Settings(store, Policy(**values, tokenizer=tokenizer or None))
