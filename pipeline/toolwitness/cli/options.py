"""The options that several commands share."""

from collections.abc import Callable, Mapping
from typing import Any

import click

from toolwitness.checks.policy import Policy
from toolwitness.cli.settings import DEFAULT_STORE, MAX_CALL_TIMEOUT, MAX_CAP
from toolwitness.stream.kafka.settings import KafkaSettings

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

PORT = click.IntRange(0, 65535)

paths = click.argument("paths", nargs=-1, required=True, metavar="PATH...")
store = click.option(
    "--store", metavar="FOLDER|URL", help=f"A folder, or the URL of a ClickHouse server.  [default: {DEFAULT_STORE}]"
)
cap = click.option(
    "--cap",
    type=click.IntRange(1, MAX_CAP),
    metavar="N",
    help=f"Tokens allowed for a result or a round.  [default: {Policy.cap}]",
)
tokenizer = click.option(
    "--tokenizer", metavar="FILE|NAME", help="Count tokens with a tokenizer.json, or one from the Hugging Face hub."
)
host = click.option("--host", metavar="ADDRESS", default="127.0.0.1", show_default=True, help="Where to listen.")


def refuse_policy(flags: Mapping[str, Any]) -> None:
    """For a command that hands its events to Kafka, where these flags would silently do nothing."""
    for name in ("cap", "call_timeout", "tokenizer"):
        if flags.get(name) is not None:
            raise click.UsageError(f"With Kafka the workers judge, so give --{name.replace('_', '-')} to them.")


def _seconds(ctx: click.Context, param: click.Parameter, seconds: float | None) -> float | None:
    if seconds is not None and not 0 <= seconds <= MAX_CALL_TIMEOUT:  # click's own range lets NaN through
        raise click.BadParameter(f"it must be from 0 to {MAX_CALL_TIMEOUT} seconds.")
    return seconds


def _properties(ctx: click.Context, param: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str] | None:
    parts = [pair.partition("=") for pair in pairs]
    if not all(key.strip() and equals for key, equals, _ in parts):
        raise click.BadParameter("it must be KEY=VALUE.")  # not quoted, since it may be a secret
    return {key.strip(): value for key, _, value in parts} or None


def together(*decorators: Decorator) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


policy = together(
    cap,
    click.option(
        "--call-timeout",
        type=float,
        callback=_seconds,
        metavar="SECONDS",
        help=f"How long to wait for what has not arrived.  [default: {Policy.call_timeout:g}]",
    ),
    tokenizer,
)
kafka = together(
    click.option("--kafka", metavar="HOST:PORT", help="A Kafka broker, or several with commas between them."),
    click.option("--topic", metavar="NAME", help=f"The events topic.  [default: {KafkaSettings.topic}]"),
    click.option(
        "--findings-topic", metavar="NAME", help=f"The findings topic.  [default: {KafkaSettings.findings_topic}]"
    ),
    click.option("--group", metavar="NAME", help=f"The workers' consumer group.  [default: {KafkaSettings.group}]"),
    click.option(
        "--kafka-option",
        "kafka_options",
        multiple=True,
        callback=_properties,
        metavar="KEY=VALUE",
        help="Any librdkafka property; repeat it for more. Secrets belong in TOOLWITNESS_KAFKA_OPTIONS.",
    ),
)
