"""Filling a store from a backup."""

from toolwitness.audit.auditor import Auditor, wall_clock
from toolwitness.findings.policy import Policy
from toolwitness.store.engine.database import Database
from toolwitness.store.maintenance.backup import Backup
from toolwitness.store.maintenance.conversations import convert_earlier_formats
from toolwitness.store.writes.audit_store import ClickHouseAuditStore
from toolwitness.store.writes.erasures import expire
from toolwitness.store.writes.prices import price_stored_calls

_REJUDGED_PER_BATCH = 200


def restore(backup: Backup, database: Database) -> set[str]:
    """Returns the tables that were left out for not being toolwitness's own."""
    left_out = backup.restore(database)
    expire(database, None, wall_clock())  # only finishes erasures that were under way
    convert_earlier_formats(database)
    _judge_the_rest(ClickHouseAuditStore(database))
    price_stored_calls(database)
    return left_out


def _judge_the_rest(audit_store: ClickHouseAuditStore) -> None:
    """The conversations that were written to during the backup, each under the policy that it has."""
    names = [progress.conversation for progress in audit_store.unfinished() if not progress.judged]
    auditor = Auditor(audit_store, Policy())
    auditor.refile({*names, *audit_store.misfiled()})  # spans may have been moving
    for start in range(0, len(names), _REJUDGED_PER_BATCH):
        auditor.audit([], recheck=names[start : start + _REJUDGED_PER_BATCH])
