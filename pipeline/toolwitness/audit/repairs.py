"""The repair that is stored beside a record whose history holds a block."""

import logging
from collections.abc import Iterator

from toolwitness.audit.store import StoredRepair
from toolwitness.events.models import HistorySnapshot, ModelCall
from toolwitness.events.record import Record
from toolwitness.events.values import canonical
from toolwitness.repair import mend

logger = logging.getLogger(__name__)


def repairs_of(record: Record) -> Iterator[StoredRepair]:
    """From the record alone, so that the order of arrival changes nothing. Never raises."""
    for event in record.events:
        if not isinstance(event, ModelCall | HistorySnapshot):
            continue
        try:
            repair = mend(event)
            stored = StoredRepair(
                record.conversation,
                event.id,
                record.digest.hex(),
                record.time,
                repair.dialect or "",
                [{"action": e.action, "path": e.path, "call_id": e.call_id, "detail": e.detail} for e in repair.edits],
                list(repair.patch),
                [each._asdict() for each in repair.unmended],
                list(repair.warnings),
            )
            canonical(tuple(stored))  # what cannot be written must fail here, not in the batch's insert
        except Exception:
            logger.exception("Event %r of conversation %r is stored without a repair.", event.id, record.conversation)
        else:
            if stored.edits or stored.unmended:
                yield stored
