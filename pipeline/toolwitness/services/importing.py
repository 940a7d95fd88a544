"""Storing and judging what was read from files."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import chain

from toolwitness.audit.auditor import Auditor
from toolwitness.audit.batches import batched
from toolwitness.events.record import LINK, Record
from toolwitness.services.masking import Masking
from toolwitness.services.stores import existing_store
from toolwitness.settings.model import Settings
from toolwitness.store import open_store
from toolwitness.store.reads.filters import FindingFilter
from toolwitness.store.reads.findings import Tally, count_findings
from toolwitness.store.writes.prices import set_own_prices
from toolwitness.tokenizer import load_counter


@dataclass
class Imported:
    store: str
    new: int = 0
    known: int = 0
    dropped: int = 0
    conversations: set[str] = field(default_factory=set)
    tally: Tally = field(default_factory=Tally)  # of those conversations' findings


def import_records(records: Iterator[Record], settings: Settings, masking: Masking) -> Imported | None:
    """The records must be read as they are asked for, with `masking`'s masker. With none, no store is made."""
    load_counter(settings.policy.tokenizer)
    with ExitStack() as cleanup:
        if store := cleanup.enter_context(existing_store(settings.store)):
            masking.follow(store.database)
        if (first := next(records, None)) is None:
            return None
        if not store:
            store = cleanup.enter_context(open_store(settings.store, create=True))
            masking.follow(store.database)
        set_own_prices(store.database, settings.prices)
        auditor, imported = Auditor(store.audit, settings.policy), Imported(store.database.name)
        for batch in batched(chain([first], records)):
            receipt = auditor.audit(batch, imported=True)
            imported.new += receipt.new
            imported.known += receipt.known
            imported.dropped += receipt.dropped
            imported.conversations.update((each.conversation for each in batch if each.type != LINK), receipt.moved_to)
            imported.conversations.difference_update(receipt.emptied)
        # Asked of the store, since a later batch may have revised what an earlier one wrote.
        imported.tally = count_findings(store.database, FindingFilter(conversations=imported.conversations))
        return imported
