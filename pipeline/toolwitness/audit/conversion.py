"""Storing the originals of an earlier format as new ones are stored: in pieces, and with their messages' texts."""

from collections.abc import Collection

from toolwitness.audit.batches import batched
from toolwitness.audit.conversation import Conversation
from toolwitness.audit.derived import NewRows, RowDeriver
from toolwitness.audit.store import AuditStore
from toolwitness.findings.policy import Policy


def convert(store: AuditStore, names: Collection[str]) -> None:
    """Write these conversations' originals again. It judges nothing, and is safe to repeat."""
    conversations = {name: (Conversation(name, Policy(), None), RowDeriver(mends=False)) for name in names}
    for batch in batched(store.records(names)):
        rows = NewRows()
        for record in batch:
            conversation, deriver = conversations[record.conversation]
            deriver.add(conversation, record, rows)
        rows.write(store)
