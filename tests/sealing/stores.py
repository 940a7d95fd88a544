"""A store with a row of each kind, and what `verify` makes of it."""

import json

from tests.cli.invoke import call, result
from toolwitness.audit.auditor import Auditor, wall_clock
from toolwitness.events.times import HOUR
from toolwitness.findings.policy import Policy
from toolwitness.readers.records import read_record
from toolwitness.sealing.comparison import SealComparison
from toolwitness.sealing.notes import SigningKey
from toolwitness.sealing.sealer import Sealer
from toolwitness.sealing.tree import CheckedLog
from toolwitness.store import Store
from toolwitness.store.schema import rows
from toolwitness.store.writes.reviews import add_reviews
from toolwitness.store.writes.statuses import set_status

KEY = SigningKey.generate("example.com/log")


def send(database, *events, clock=wall_clock, received=0):
    records = [read_record(json.dumps(event).encode(), "test", clock()) for event in events]
    for record in records:
        record.received = received
    Auditor(Store.on(database).audit, Policy(), clock=clock).audit(records, imported=True)


def review(database, conversation, now=None):
    query = f"SELECT {rows.SELECT_FINDING} FROM current_findings WHERE conversation = %(name)s ORDER BY id LIMIT 1"
    [finding] = map(rows.decode_finding, database.rows(query, {"name": conversation}))
    add_reviews(database, [finding], reviewer="ana", decision="correct", note="Seen.", now=now or wall_clock())
    return finding.id


def fill(database):
    send(database, call(), result(), call(conversation="other"), result(conversation="other", content="Far. " * 2000))
    review(database, "chat", wall_clock() - HOUR)
    set_status(database, "0123456789abcdef", "muted", by="ana", now=wall_clock() - HOUR)


def seal(database, key=KEY, **options):
    return Sealer(key).seal(database, **options)


def compare(database, checkpoint):
    comparison = SealComparison(database, CheckedLog(database, [checkpoint], KEY.verifier), checkpoint.size)
    comparison.found = comparison.run()
    comparison.faults = {(fault.kind, fault.conversation) for fault in comparison.found}
    return comparison


def edit(database, *statements):
    for statement in statements:
        is_mutation = not statement.startswith(("INSERT", "TRUNCATE"))
        database.command(f"ALTER TABLE {statement} SETTINGS mutations_sync = 2" if is_mutation else statement)
