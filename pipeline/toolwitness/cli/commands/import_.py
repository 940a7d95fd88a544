"""`toolwitness import`."""

import signal
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from toolwitness.cli import options
from toolwitness.cli.distribution import is_light, needs_whole
from toolwitness.cli.gateways import masker_for, require_token
from toolwitness.cli.inputs import Inputs, allowed_models_option
from toolwitness.errors import FAILED, UserError
from toolwitness.events.record import Record
from toolwitness.events.values import counted
from toolwitness.kafka.settings import KafkaSettings
from toolwitness.output.findings import print_summary
from toolwitness.services.sending import Follower, Remote
from toolwitness.settings.model import Settings
from toolwitness.terminal import say, styled, warn

if TYPE_CHECKING:  # the light package has no store
    from toolwitness.services.masking import Masking

UNJUDGED_SHOWN = 20


@click.command("import")
@options.paths
@options.store
@click.option(
    "--to", metavar="URL", help="Send the events to this `serve`, with TOOLWITNESS_INGEST_TOKEN if it is set."
)
@click.option("--follow", is_flag=True, help="With --to: keep sending what is new, until Ctrl-C.")
@click.option(
    "--label",
    "labels",
    metavar="KEY=VALUE",
    multiple=True,
    callback=options.properties,
    help="Label each conversation's findings, such as user=NAME. May be repeated.",
)
@options.policy(waits=False)
@allowed_models_option
@options.mask
@options.kafka
def command(
    paths: tuple[str, ...],
    to: str | None,
    follow: bool,
    labels: dict[str, str] | None,
    allowed_models: list[str] | None,
    **flags: Any,
) -> None:
    """Judge files, and store their originals and findings.

    A PATH is a file, a folder, or - for standard input, and may hold whatever `check` reads. Importing again changes
    nothing, so an import that was interrupted can be repeated. With --kafka the events go to the topic instead, for
    workers to store and judge.

    Exits 0 once everything is stored, whatever the verdicts, and 2 for wrong usage or input that was refused.
    """
    if flags["store"] is not None and flags["kafka"]:
        raise click.UsageError("--store and --kafka cannot be combined: with Kafka, the workers choose the store.")
    if follow and (not to or "-" in paths):
        raise click.UsageError("--follow needs --to, and files or folders.")
    if to and (judging := [name for name, value in flags.items() if value is not None and name != "mask"]):
        raise click.UsageError(
            f"With --to the server stores and judges, so give --{judging[0].replace('_', '-')} to it."
        )
    settings = options.settings(**flags)
    if to:
        require_token(settings)
        inputs = Inputs(paths, allowed_models, masker=masker_for(settings), labels=labels or {})
        _upload(inputs, Remote(to, settings.ingest_token), follow=follow)
        raise SystemExit(FAILED if inputs.refusals else 0)
    if is_light():
        raise UserError(needs_whole("`import` without --to"))
    from toolwitness.services.masking import Masking

    kafka = settings.broker if flags["store"] is None else None  # the flag wins over a broker in the settings
    masking = Masking(settings, warn, with_kafka=kafka is not None)
    inputs = Inputs(paths, allowed_models, masker=masking.masker, labels=labels or {})
    if kafka:
        options.refuse_policy(flags)
        _send(inputs, kafka)
    else:
        _store(inputs, settings, masking)
    if inputs.refusals:
        raise SystemExit(FAILED)


def _send(inputs: Inputs, kafka: KafkaSettings) -> None:
    from toolwitness.stream.kafka.producer import produce_all  # loads librdkafka

    unjudged = _Unjudged()
    with inputs.records() as records:
        sent = produce_all(kafka, unjudged.noted(records))
    unjudged.warn_of_the_rest()
    say(styled(f"Sent {counted(sent, 'event')} to {kafka.topic} at {kafka.servers}{unjudged.remark}."))


def _upload(inputs: Inputs, remote: Remote, *, follow: bool) -> None:
    def read(file: str) -> Iterator[Record]:
        with replace(inputs, paths=[file], refusals=[]).records() as records:
            yield from records

    if follow:
        for path in inputs.paths:
            Path(path).stat()
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        Follower(remote, inputs.labels, read, warn).follow(inputs.paths)
    unjudged = _Unjudged()
    with inputs.records() as records:
        sent = remote.send(unjudged.noted(records))
    unjudged.warn_of_the_rest()
    say(styled(f"Sent {counted(sent, 'event')} to {remote.url}{unjudged.remark}."))


def _store(inputs: Inputs, settings: Settings, masking: "Masking") -> None:
    from toolwitness.services.importing import import_records

    unjudged = _Unjudged()
    with inputs.records() as records:
        imported = import_records(unjudged.noted(records), settings, masking)
    if not imported:
        return
    unjudged.warn_of_the_rest()
    line = f"Stored {counted(imported.new, 'new event')} in {imported.store}"
    line += f"; {imported.known:,} were there already" if imported.known else ""
    line += f"; {imported.dropped:,} dropped, since their conversation was erased" if imported.dropped else ""
    say(styled(f"{line}{unjudged.remark}."))
    print_summary(imported.tally, f" in {counted(len(imported.conversations), 'conversation')}")


@dataclass
class _Unjudged:
    """The records that are kept but cannot be judged."""

    count: int = 0

    @property
    def remark(self) -> str:
        return f"; {self.count:,} could not be judged" if self.count else ""

    def noted(self, records: Iterable[Record]) -> Iterator[Record]:
        for record in records:
            if record.error:
                self.count += 1
                if self.count <= UNJUDGED_SHOWN:
                    warn(f"{record.source}: kept, but not judged: {record.error.detail}")
            yield record

    def warn_of_the_rest(self) -> None:
        if self.count > UNJUDGED_SHOWN:
            warn(f"{self.count - UNJUDGED_SHOWN:,} more not shown; `toolwitness findings --check intake` lists all.")
