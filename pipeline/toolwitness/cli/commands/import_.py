"""`toolwitness import`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import click

from toolwitness.cli import options
from toolwitness.cli.inputs import Inputs, allowed_models_option
from toolwitness.errors import FAILED
from toolwitness.events.record import Record
from toolwitness.events.values import counted
from toolwitness.kafka.settings import KafkaSettings
from toolwitness.output.findings import print_summary
from toolwitness.services.importing import import_records
from toolwitness.services.masking import Masking
from toolwitness.settings.model import Settings
from toolwitness.settings.sources import load_settings
from toolwitness.terminal import say, styled, warn

UNJUDGED_SHOWN = 20


@click.command("import")
@options.paths
@options.store
@options.policy(waits=False)
@allowed_models_option
@options.mask
@options.kafka
def command(paths: tuple[str, ...], allowed_models: list[str] | None, **flags: Any) -> None:
    """Judge files, and store their originals and findings.

    A PATH is a file, a folder, or - for standard input, and may hold whatever `check` reads. Importing again changes
    nothing, so an import that was interrupted can be repeated. With --kafka the events go to the topic instead, for
    workers to store and judge.

    Exits 0 once everything is stored, whatever the verdicts, and 2 for wrong usage or input that was refused.
    """
    if flags["store"] is not None and flags["kafka"]:
        raise click.UsageError("--store and --kafka cannot be combined: with Kafka, the workers choose the store.")
    settings = load_settings(**flags)
    kafka = settings.broker if flags["store"] is None else None  # the flag wins over a broker in the settings
    masking = Masking(settings, warn, with_kafka=kafka is not None)
    inputs = Inputs(paths, allowed_models, masker=masking.masker)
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


def _store(inputs: Inputs, settings: Settings, masking: Masking) -> None:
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
