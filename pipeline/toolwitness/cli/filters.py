"""The filters as flags."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import click

from toolwitness.cli import options
from toolwitness.services.caller import Caller
from toolwitness.services.findings import likely_typos
from toolwitness.services.masking import Spellings
from toolwitness.store.reads.filters import FILTERS, Filter, FilterError, FindingFilter, read_filters
from toolwitness.terminal import warn


def _option(each: Filter) -> options.Decorator:
    flags = [f"--{name}" for name in (each.name, each.alias) if name]
    if each.metavar is None:
        return click.option(*flags, is_flag=True, help=f"{each.help}.", callback=_checked)
    return click.option(
        *flags,
        multiple=each.repeats,
        type=click.Choice(each.choices, case_sensitive=False) if each.choices else None,
        metavar=each.metavar,
        help=f"{each.help}: {options.one_of(each.choices)}." if each.choices else f"{each.help}.",
        callback=_checked,
    )


def _checked(ctx: click.Context, param: click.Parameter, value: tuple[str, ...] | str | bool | None) -> Sequence[str]:
    """A flag's values as an address would have them. A wrong one is refused before the store is opened."""
    values = ("1",) if value is True else (value,) if isinstance(value, str) else value or ()
    try:
        read_filters({str(param.name): values}, 0)
    except FilterError as error:
        raise click.BadParameter(error.why) from None
    return values


def filters_except(*names: str) -> options.Decorator:
    """The shared filters as flags. The command passes what they give to `wanted_by`."""
    return options.together(*(_option(each) for each in FILTERS.values() if each.name not in names))


filters = filters_except()


def wanted_by(filters: Mapping[str, Any], caller: Caller) -> FindingFilter:
    wanted = read_filters(filters, caller.now)
    for warning in likely_typos(caller, wanted):
        warn(warning)
    if not (names := [*wanted.conversations, *wanted.users, *(value for _, value in wanted.labels)]):
        return wanted
    stored_as = Spellings(options.settings().model_copy(update={"store": caller.database.name}), caller.database)
    if doubt := stored_as.doubt(names):
        warn(doubt)
    spellings = stored_as.of(names)
    return replace(
        wanted,
        conversations=[each for name in wanted.conversations for each in spellings[name]],
        users=[each for name in wanted.users for each in spellings[name]],
        labels=[(label, each) for label, value in wanted.labels for each in spellings[value]],
    )
