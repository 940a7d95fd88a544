"""The options that several commands share."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from toolwitness.masking.rules import KINDS, NONE, kinds_in
from toolwitness.settings.model import Settings, flag_of
from toolwitness.settings.sources import load_settings
from toolwitness.terminal import warn

_PROJECT = "toolwitness.project"

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


class BoundedInteger(click.ParamType):
    """Unlike click's IntRange, it names its bounds only to someone who has passed them."""

    name = "integer"

    def __init__(self, least: int, most: int) -> None:
        self._least, self._most = least, most

    def convert(self, value: str | int, param: click.Parameter | None, ctx: click.Context | None) -> int:
        try:
            number = int(value)
        except ValueError:
            self.fail(f"{value!r} is not a whole number.", param, ctx)
        if number < self._least:
            self.fail(f"it must be at least {self._least:,}.", param, ctx)
        if number > self._most:
            self.fail(f"it must be at most {self._most:,}.", param, ctx)
        return number


PORT = BoundedInteger(0, 65535)
FILE = click.Path(dir_okay=False, path_type=Path)

paths = click.argument("paths", nargs=-1, required=True, metavar="PATH...")
conversations = click.option(
    "--conversation", "conversations", metavar="NAME", multiple=True, help="Only this conversation. May be repeated."
)
host = click.option("--host", metavar="ADDRESS", default="127.0.0.1", show_default=True, help="Where to listen.")


def as_json(help: str) -> Decorator:
    return click.option("--json", "as_json", is_flag=True, help=help)


def limit(which: str, default: int) -> Decorator:
    help = f"Only the {which} N.  [default: {default}; all with --json]"
    return click.option("--limit", type=BoundedInteger(1, 2**53), metavar="N", help=help)


def refuse_policy(flags: Mapping[str, Any]) -> None:
    """For a command that hands its events to Kafka, where these flags would silently do nothing."""
    for name in ("cap", "call_timeout", "tokenizer"):
        if flags.get(name) is not None:
            raise click.UsageError(f"With Kafka the workers judge, so give --{name.replace('_', '-')} to them.")


def properties(ctx: click.Context, param: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str] | None:
    parts = [pair.partition("=") for pair in pairs]
    if not all(key.strip() and equals for key, equals, _ in parts):
        raise click.BadParameter("it must be KEY=VALUE.")  # not quoted, since it may be a secret
    return {key.strip(): value for key, _, value in parts} or None


def one_of(words: Sequence[str]) -> str:
    return f"{', '.join(words[:-1])} or {words[-1]}"


def together(*decorators: Decorator) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _kinds(ctx: click.Context, param: click.Parameter, lists: tuple[str, ...]) -> tuple[str, ...] | None:
    if lists and not kinds_in(lists):  # an unset shell variable must not switch masking off
        raise click.BadParameter(f"it must name {one_of((*KINDS, NONE))}.")
    return lists or None


def setting(name: str, default: str = "") -> Decorator:
    """The flag of a setting. Its value is checked where the settings are loaded."""
    spelled, flag = flag_of(name)
    default = default or flag.default or Settings.model_fields[name].default
    repeated = {"mask": _kinds, "kafka_options": properties}.get(name, lambda ctx, param, values: values or None)
    return click.option(
        spelled,
        name,
        metavar=flag.metavar,
        help=flag.help + f"  [default: {default}]" * bool(default),
        multiple=bool(flag.repeats_as),
        callback=repeated if flag.repeats_as else None,
    )


def policy(*, waits: bool = True, stored: bool = False) -> Decorator:
    """Without `waits`, every wait is over. With `stored`, a flag that is not given leaves the stored policy's value."""
    names = ("cap", "call_timeout", "tokenizer") if waits else ("cap", "tokenizer")
    return together(*(setting(name, "as stored" * stored) for name in names))


def settings(**flags: Any) -> Settings:
    """With the running command's `--project`, which no command needs to see."""
    return load_settings(project=project_flag(), **flags)


def project_flag() -> str | None:
    return click.get_current_context().meta.get(_PROJECT)


def one_project(**flags: Any) -> Settings:
    """For a command that one might take to cover the whole store."""
    if (loaded := settings(**flags)).projects and not project_flag():
        warn(f"This covers only the project default. Give --project for each of: {', '.join(loaded.projects)}.")
    return loaded


def _note_project(ctx: click.Context, param: click.Parameter, name: str | None) -> None:
    ctx.meta[_PROJECT] = name


project = click.option(
    "--project", metavar="NAME", help=flag_of("project")[1].help, expose_value=False, callback=_note_project
)
store = together(setting("store"), project)
memory, mask, findings_topic = map(setting, ("memory", "mask", "findings_topic"))
kafka = together(*map(setting, ("kafka", "kafka_options", "topic")))
