"""The week goes through the auditor as live traffic would, under a clock that follows it."""

from bisect import bisect

from toolwitness.audit.auditor import Auditor
from toolwitness.audit.store import AuditStore
from toolwitness.demo.week import MINUTE, ROUTES, week_records
from toolwitness.events.record import Record
from toolwitness.events.times import HOUR, Micros
from toolwitness.findings.policy import Policy
from toolwitness.store.engine.database import Database

# How long before the end each batch is judged. Finer towards the end, where alerts look.
_BATCHES = [
    *(hours * HOUR for hours in (*range(156, 0, -12), 6, 5, 4, 3, 2)),
    *(minutes * MINUTE for minutes in (60, 30, 20, 10, 5, 0)),
]


class WeekPresent(Exception):
    """A second week would reuse the first one's ids at other times."""

    def __init__(self, *, whole: bool) -> None:
        super().__init__("already has the synthetic week" if whole else "has a part of the synthetic week")
        self.whole = whole


def holds_only_the_week(database: Database) -> bool:
    """Whether the store has synthetic events, and nothing that anyone sent or imported."""

    def has(rows: str) -> bool:
        return bool(list(database.rows(f"SELECT 1 FROM {rows} LIMIT 1")))

    return (
        not has("stored_conversations WHERE NOT startsWith(conversation, 'demo-')")  # written before all else
        and not has("stored_events WHERE NOT startsWith(source, concat('synthetic/', conversation, ':'))")
        and has("stored_events")
    )


def load_week(store: AuditStore, now: Micros) -> list[Record]:
    """Store and judge the seven days up to `now`, and return their records."""
    if present := {progress.conversation for progress in store.progress_rows(ROUTES)}:
        raise WeekPresent(whole=ROUTES[-1] in present)
    records, clock = week_records(now), now
    auditors = {strict: Auditor(store, Policy(require_gateway=strict), clock=lambda: clock) for strict in records}
    judged_until = 0
    for clock in (now - before for before in _BATCHES):
        for strict, each in records.items():
            start, end = (bisect(each, edge, key=lambda record: record.time) for edge in (judged_until, clock))
            auditors[strict].audit(each[start:end], watermarks={0: clock})
        judged_until = clock
    return [record for each in records.values() for record in each]
