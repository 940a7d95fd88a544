"""`toolwitness import`."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import chain

import click

from toolwitness.audit.auditor import Auditor
from toolwitness.audit.batches import batched
from toolwitness.audit.tokenizer import load_counter
from toolwitness.checks.policy import Policy
from toolwitness.cli import options
from toolwitness.cli.inputs import Inputs
from toolwitness.cli.report import print_summary
from toolwitness.cli.settings import load_settings
from toolwitness.cli.storage import opened_store
from toolwitness.cli.terminal import Failure, counted, say, styled, warn
from toolwitness.events.record import Record
from toolwitness.store import Store
from toolwitness.store.queries import FindingFilter, count_findings

PROBLEMS_SHOWN = 20


@click.command("import")
@options.paths
@options.store
@options.cap
@options.tokenizer
def command(paths: tuple[str, ...], store: str | None, cap: int | None, tokenizer: str | None) -> None:
    """Store and judge files, folders or - (standard input).

    Exits 0 once everything is stored, whatever the verdicts. Importing again changes nothing, so an import that was
    interrupted can be repeated.
    """
    settings = load_settings(store=store, cap=cap, tokenizer=tokenizer)
    inputs = Inputs(paths)
    with ExitStack() as until_reported:
        with inputs.records() as records:
            # Before the store is opened, so that a mistyped path or tokenizer leaves no empty store behind.
            load_counter(settings.policy.tokenizer)
            if (first := next(records, None)) is None:
                raise SystemExit(Failure.exit_code if inputs.refusals else 0)
            opened = until_reported.enter_context(opened_store(settings.store, create=True))
            imported = import_records(chain([first], records), opened, settings.policy)
        imported.print(opened)
    if inputs.refusals:
        raise SystemExit(Failure.exit_code)


@dataclass
class Imported:
    new: int = 0
    known: int = 0
    problems: int = 0
    conversations: set[str] = field(default_factory=set)

    def print(self, store: Store) -> None:
        if self.problems > PROBLEMS_SHOWN:
            warn(f"{self.problems - PROBLEMS_SHOWN:,} more not shown; `toolwitness findings --check intake` lists all.")
        line = f"Stored {counted(self.new, 'new event')} in {store.database.name}"
        line += f"; {self.known:,} were there already" if self.known else ""
        line += f"; {self.problems:,} could not be judged" if self.problems else ""
        say(styled(f"{line}."))
        # Asked of the store, since a later batch may have revised what an earlier one wrote.
        tally = count_findings(store.database, FindingFilter(conversations=self.conversations))
        print_summary(tally, f" in {counted(len(self.conversations), 'conversation')}")


def import_records(records: Iterable[Record], store: Store, policy: Policy) -> Imported:
    auditor, imported = Auditor(store.log, policy), Imported()
    for batch in batched(records):
        receipt = auditor.audit(batch, imported=True)
        imported.new += receipt.new
        imported.known += receipt.known
        for record in batch:
            imported.conversations.add(record.conversation)
            if record.problem:
                imported.problems += 1
                if imported.problems <= PROBLEMS_SHOWN:
                    warn(f"{record.source}: kept, but not judged: {record.problem.detail}")
    return imported
