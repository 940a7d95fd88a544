"""Writing again what follows from stored originals: after a crash, for a replay, or to convert an earlier format."""

from collections.abc import Collection, Iterator

from toolwitness.audit.batches import batched
from toolwitness.audit.derived import NewRows, RowDeriver
from toolwitness.audit.store import AuditStore
from toolwitness.findings.policy import Policy
from toolwitness.ledger.conversation import Conversation

_ROWS_PER_WRITE = 2000


def convert(store: AuditStore, names: Collection[str]) -> None:
    """Write these conversations' originals again, in pieces. It judges nothing, and is safe to repeat."""
    conversations = {name: (Conversation(name, Policy(), None), RowDeriver(mends=False)) for name in names}
    for batch in batched(store.records(names)):
        rows = NewRows()
        for record in batch:
            conversation, deriver = conversations[record.conversation]
            deriver.add(conversation, record, rows)
        # The messages go first here, since an original that is converted is not looked at again.
        rows.write_texts(store)
        NewRows(rows.records, rows.pieces).write(store)


def restate_texts(store: AuditStore, names: Collection[str]) -> Iterator[None]:
    """Write all these conversations' messages and repairs. It yields after each small step, and is safe to repeat."""
    conversations = {name: (Conversation(name, Policy(), None), RowDeriver()) for name in names}
    rows = NewRows()
    for record in store.records(names) if names else ():
        if not record.is_plain:
            conversation, deriver = conversations[record.conversation]
            deriver.add_texts(conversation, record, rows)
        if len(rows.messages) + len(rows.repairs) >= _ROWS_PER_WRITE:
            rows.write_texts(store)
            rows = NewRows()
        yield
    rows.write_texts(store)
