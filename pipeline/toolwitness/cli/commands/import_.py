"""`toolwitness import`."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import click

from toolwitness.audit.auditor import Auditor
from toolwitness.audit.batches import batched
from toolwitness.cli import options
from toolwitness.cli.inputs import Inputs, allowed_models_option
from toolwitness.events.record import LINK, Record
from toolwitness.findings.policy import Policy
from toolwitness.kafka.settings import BrokerError, KafkaSettings
from toolwitness.output.findings import print_summary
from toolwitness.output.terminal import CommandError, counted, say, styled, warn
from toolwitness.services.masking import Masking
from toolwitness.services.stores import existing_store, opened_store
from toolwitness.settings.sources import Settings, load_settings
from toolwitness.store import Store
from toolwitness.store.reads.findings import FindingFilter, count_findings
from toolwitness.tokenizer import load_counter

PROBLEMS_SHOWN = 20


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
    kafka = settings.kafka if flags["store"] is None else None  # the flag wins over a broker in the settings
    masking = Masking(settings, with_kafka=kafka is not None)
    inputs = Inputs(paths, allowed_models, masker=masking.masker)
    if kafka:
        options.refuse_policy(flags)
        _send(inputs, kafka)
    else:
        _store(inputs, settings, masking)
    if inputs.refusals:
        raise SystemExit(CommandError.exit_code)


def _send(inputs: Inputs, kafka: KafkaSettings) -> None:
    from toolwitness.stream.kafka.producer import produce_all  # loads librdkafka

    problems = Problems()
    try:
        with inputs.records() as records:
            sent = produce_all(kafka, problems.noted(records))
    except BrokerError as error:
        raise CommandError(str(error)) from error
    problems.warn_of_the_rest()
    say(styled(f"Sent {counted(sent, 'event')} to {kafka.topic} at {kafka.servers}{problems.remark}."))


def _store(inputs: Inputs, settings: Settings, masking: Masking) -> None:
    with ExitStack() as until_reported:
        if opened := until_reported.enter_context(existing_store(settings.store)):
            masking.follow(opened.database)
        with inputs.records() as records:
            # Before a store is made, so that a mistyped path or tokenizer leaves no empty one behind.
            load_counter(settings.policy.tokenizer)
            if (first := next(records, None)) is None:
                return
            if not opened:
                opened = until_reported.enter_context(opened_store(settings.store, create=True))
                masking.follow(opened.database)
            imported = import_records(chain([first], records), opened, settings.policy)
        imported.print(opened)


@dataclass
class Problems:
    """The records that are kept but cannot be judged."""

    count: int = 0

    @property
    def remark(self) -> str:
        return f"; {self.count:,} could not be judged" if self.count else ""

    def noted(self, records: Iterable[Record]) -> Iterator[Record]:
        for record in records:
            if record.problem:
                self.count += 1
                if self.count <= PROBLEMS_SHOWN:
                    warn(f"{record.source}: kept, but not judged: {record.problem.detail}")
            yield record

    def warn_of_the_rest(self) -> None:
        if self.count > PROBLEMS_SHOWN:
            warn(f"{self.count - PROBLEMS_SHOWN:,} more not shown; `toolwitness findings --check intake` lists all.")


@dataclass
class Imported:
    new: int = 0
    known: int = 0
    dropped: int = 0
    problems: Problems = field(default_factory=Problems)
    conversations: set[str] = field(default_factory=set)

    def print(self, store: Store) -> None:
        self.problems.warn_of_the_rest()
        line = f"Stored {counted(self.new, 'new event')} in {store.database.name}"
        line += f"; {self.known:,} were there already" if self.known else ""
        line += f"; {self.dropped:,} dropped, since their conversation was erased" if self.dropped else ""
        say(styled(f"{line}{self.problems.remark}."))
        # Asked of the store, since a later batch may have revised what an earlier one wrote.
        tally = count_findings(store.database, FindingFilter(conversations=self.conversations))
        print_summary(tally, f" in {counted(len(self.conversations), 'conversation')}")


def import_records(records: Iterable[Record], store: Store, policy: Policy) -> Imported:
    auditor, imported = Auditor(store.audit, policy), Imported()
    for batch in batched(records):
        receipt = auditor.audit(batch, imported=True)
        imported.new += receipt.new
        imported.known += receipt.known
        imported.dropped += receipt.dropped
        imported.conversations.update(
            record.conversation for record in imported.problems.noted(batch) if record.type != LINK
        )
        imported.conversations.update(receipt.moved_to)
        imported.conversations.difference_update(receipt.emptied)
    return imported
