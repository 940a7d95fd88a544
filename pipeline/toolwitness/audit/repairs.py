"""The repair that is stored beside a record whose history holds a block."""

import logging

from toolwitness.audit.store import StoredRepair
from toolwitness.events.models import HistorySnapshot, ModelCall
from toolwitness.events.record import Record
from toolwitness.events.values import canonical
from toolwitness.history.exchange import Exchange
from toolwitness.history.incremental import HistorySummary
from toolwitness.repair.excerpts import ExcerptMender

logger = logging.getLogger(__name__)


class PendingRepairs:
    """One conversation's repairs that are yet to be written."""

    def __init__(self) -> None:
        self.mender = ExcerptMender()
        self._repairs: list[StoredRepair] = []

    def add(
        self, record: Record, event: ModelCall | HistorySnapshot, exchange: Exchange, summary: HistorySummary
    ) -> None:
        """The repair follows from the record alone, so the order of arrival changes nothing. Never raises."""
        try:
            repair = self.mender.mend(event, exchange, summary)
            stored = StoredRepair(
                conversation=record.conversation,
                event=event.id,
                digest=record.digest.hex(),
                time=record.time,
                dialect=repair.dialect or "",
                edits=[
                    {"action": e.action, "path": e.path, "call_id": e.call_id, "detail": e.detail} for e in repair.edits
                ],
                patch=list(repair.patch),
                unmended=[each._asdict() for each in repair.unmended],
                warnings=list(repair.warnings),
            )
            canonical(tuple(stored))  # what cannot be written must fail here, not in the batch's insert
        except Exception:
            logger.exception("Event %r of conversation %r is stored without a repair.", event.id, record.conversation)
        else:
            if stored.edits or stored.unmended:
                self._repairs.append(stored)

    def take(self) -> list[StoredRepair]:
        repairs, self._repairs = self._repairs, []
        return repairs
