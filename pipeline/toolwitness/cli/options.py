"""The options that several commands share."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import click

from toolwitness.cli.defaults import DEFAULT_STORE, MAX_CALL_TIMEOUT, MAX_CAP
from toolwitness.findings.policy import Policy
from toolwitness.kafka.settings import KafkaSettings
from toolwitness.masking.rules import KINDS, NONE, MaskingError, kinds_in
from toolwitness.memory import parse_size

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


def _size(ctx: click.Context, param: click.Parameter, size: str | None) -> int | None:
    try:
        return None if size is None else parse_size(size)
    except ValueError as error:
        raise click.BadParameter(f"{error}.") from None


PORT = BoundedInteger(0, 65535)

paths = click.argument("paths", nargs=-1, required=True, metavar="PATH...")
store = click.option(
    "--store", metavar="FOLDER|URL", help=f"A folder, or the URL of a ClickHouse server.  [default: {DEFAULT_STORE}]"
)
conversations = click.option(
    "--conversation", "conversations", metavar="NAME", multiple=True, help="Only this conversation. May be repeated."
)
host = click.option("--host", metavar="ADDRESS", default="127.0.0.1", show_default=True, help="Where to listen.")
memory = click.option(
    "--memory",
    callback=_size,
    metavar="SIZE",
    help="The memory to stay within, such as 4GiB.  [default: the container's limit, or 2GB]",
)


def refuse_policy(flags: Mapping[str, Any]) -> None:
    """For a command that hands its events to Kafka, where these flags would silently do nothing."""
    for name in ("cap", "call_timeout", "tokenizer"):
        if flags.get(name) is not None:
            raise click.UsageError(f"With Kafka the workers judge, so give --{name.replace('_', '-')} to them.")


def _seconds(ctx: click.Context, param: click.Parameter, seconds: float | None) -> float | None:
    if seconds is not None and not 0 <= seconds <= MAX_CALL_TIMEOUT:  # click's own range lets NaN through
        raise click.BadParameter(f"it must be from 0 to {MAX_CALL_TIMEOUT:,} seconds.")
    return seconds


def _properties(ctx: click.Context, param: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str] | None:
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


def policy(*, waits: bool = True, stored: bool = False) -> Decorator:
    """Without `waits`, every wait is over. With `stored`, a flag that is not given leaves the stored policy's value."""

    def default(value: object) -> str:
        return f"  [default: {'as stored' if stored else value}]"

    cap = click.option(
        "--cap",
        type=BoundedInteger(1, MAX_CAP),
        metavar="N",
        help="Tokens allowed for one result, and for a round's total." + default(Policy.cap),
    )
    call_timeout = click.option(
        "--call-timeout",
        type=float,
        callback=_seconds,
        metavar="SECONDS",
        help="How long to wait for an event, such as a call's result." + default(f"{Policy.call_timeout:g}"),
    )
    tokenizer = click.option(
        "--tokenizer",
        metavar="FILE|NAME",
        help="Count tokens with a tokenizer.json, or download one from the Hugging Face hub." + default("none"),
    )
    return together(cap, call_timeout, tokenizer) if waits else together(cap, tokenizer)


def _kinds(ctx: click.Context, param: click.Parameter, lists: tuple[str, ...]) -> tuple[str, ...] | None:
    try:
        kinds = kinds_in(lists)
    except MaskingError as error:
        raise click.BadParameter(str(error)) from None
    if lists and not kinds:  # an unset shell variable must not switch masking off
        raise click.BadParameter(f"it must name {one_of((*KINDS, NONE))}.")
    return kinds or None


mask = click.option(
    "--mask",
    multiple=True,
    callback=_kinds,
    metavar="KIND,...",
    help=f"Replace these with tokens before anything is kept: {', '.join(KINDS)}. `none` keeps everything.  "
    "[default: credentials, and what the store masks]",
)
kafka = together(
    click.option("--kafka", metavar="HOST:PORT", help="A Kafka broker, or several with commas between them."),
    click.option(
        "--kafka-option",
        "kafka_options",
        multiple=True,
        callback=_properties,
        metavar="KEY=VALUE",
        help="A librdkafka property. May be repeated. Secrets belong in TOOLWITNESS_KAFKA_OPTIONS.",
    ),
    click.option("--topic", metavar="NAME", help=f"The events topic.  [default: {KafkaSettings.topic}]"),
)
findings_topic = click.option(
    "--findings-topic", metavar="NAME", help=f"The findings topic.  [default: {KafkaSettings.findings_topic}]"
)
