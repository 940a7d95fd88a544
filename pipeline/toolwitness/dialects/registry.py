"""The dialects, by name. Listing a name in `DialectName` registers the `DIALECT` of the module with that name."""

from importlib import import_module
from typing import get_args

from toolwitness.dialects import blocks
from toolwitness.dialects.base import Dialect
from toolwitness.events.models import DialectName


def _load(name: DialectName) -> Dialect:
    dialect: Dialect = import_module(f"{__package__}.formats.{name.replace('-', '_')}").DIALECT
    blocks.register_types(dialect)
    return dialect


DIALECTS: dict[DialectName, Dialect] = {name: _load(name) for name in get_args(DialectName)}
DEFAULT = DIALECTS["openai-chat"]  # most providers speak it
