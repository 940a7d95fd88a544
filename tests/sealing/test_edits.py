"""What someone with access to the store can do, and what honest work does."""

from io import BytesIO
from zipfile import ZipFile

import pytest

from tests.audit import traces as t
from tests.cli.invoke import call
from tests.sealing.stores import compare, edit, fill, review, seal, send
from tests.store.test_moves import STORY, SUB_AGENT_LAST, one_by_one
from toolwitness.audit.auditor import wall_clock
from toolwitness.audit.replay import Replay
from toolwitness.events.times import HOUR, to_rfc3339
from toolwitness.sealing.notes import SigningKey
from toolwitness.sealing.proofs import prove
from toolwitness.store import Store
from toolwitness.store.maintenance.backup import Backup, write_backup
from toolwitness.store.maintenance.verification import verify
from toolwitness.store.writes.erased_seals import erase_seals
from toolwitness.store.writes.erasures import TABLES, erase, expire

CHAT = "conversation = 'chat'"
GONE = [f"{table} DELETE WHERE {CHAT}" for table in ("stored_events", "stored_reviews")]
LOG = ["stored_tree_heads", "stored_ballots", "stored_leaves", "stored_seals"]


def copied(table, changes, where=CHAT):
    return f"INSERT INTO {table} SELECT * REPLACE ({changes}) FROM (SELECT * FROM {table} FINAL WHERE {where} LIMIT 1)"


EDITS = {
    "conversation deleted": (GONE, {("removed", "chat")}),
    "conversation deleted with its entries": ([*GONE, "stored_seals DELETE WHERE subject = 'chat'"], {("removed", "")}),
    "event deleted": ([f"stored_events DELETE WHERE {CHAT} AND id = 'call-c1'"], {("removed", "chat")}),
    "event marked as moved": ([f"stored_events UPDATE moved = true WHERE {CHAT}"], {("removed", "chat")}),
    "original rewritten with its digest": (
        [
            copied("stored_events", "'{}' AS original, SHA256('{}') AS digest", f"{CHAT} AND id = 'call-c1'"),
            f"stored_events DELETE WHERE {CHAT} AND id = 'call-c1' AND original != '{{}}'",
        ],
        {("changed", "chat")},
    ),
    "event redated": ([f"stored_events UPDATE time = time + 60 WHERE {CHAT}"], {("changed", "chat")}),
    "agent changed": ([f"stored_events UPDATE agent = 'x' WHERE {CHAT}"], {("changed", "chat")}),
    "source changed": ([f"stored_events UPDATE source = 'x' WHERE {CHAT}"], {("changed", "chat")}),
    "marked as masked": ([f"stored_events UPDATE masked = true WHERE {CHAT}"], {("changed", "chat")}),
    "event slipped in": ([copied("stored_events", "'x' AS id")], {("slipped_in", "chat")}),
    "conversation slipped in": (
        [copied(table, "'x' AS conversation", "conversation = 'other'") for table in ("stored_events", TABLES[-1])],
        {("slipped_in", "x")},
    ),
    "review flipped": (["stored_reviews UPDATE decision = 'incorrect' WHERE 1"], {("changed", "chat")}),
    "review deleted": (["stored_reviews DELETE WHERE 1"], {("removed", "chat")}),
    "review slipped in": ([copied("stored_reviews", "'bo' AS reviewer")], {("slipped_in", "chat")}),
    "status changed": (["stored_problem_statuses UPDATE note = 'x' WHERE 1"], {("changed", "")}),
    "policy changed": (["stored_policies UPDATE settings = '{}' WHERE 1"], {("changed", "")}),
    "entry rewritten": (
        ["stored_seals UPDATE hashes = '' WHERE kind = 'review'"],
        {("changed", "chat"), ("slipped_in", "chat")},
    ),
    "leaf changed": (
        ["stored_leaves UPDATE leaf = repeat('x', 64) WHERE position = 0"],
        {("log", ""), ("changed", "")},
    ),
    "log deleted": ([f"TRUNCATE TABLE {table}" for table in LOG], {("log", "")}),
}


@pytest.fixture
def checkpoint(database):
    fill(database)
    return seal(database)


def test_each_edit_is_named(database, checkpoint):
    """One store serves all, since making one takes longer than an edit."""
    assert compare(database, checkpoint).faults == set()
    tables = {*LOG, "stored_events", "stored_reviews", "stored_policies", "stored_problem_statuses", TABLES[-1]}
    saved = {table: b"".join(database.export(f"SELECT * FROM {table}", "TSVWithNames")) for table in tables}
    found = {}
    for name, (statements, _) in EDITS.items():
        edit(database, *statements)
        found[name] = compare(database, checkpoint).faults
        for table in (table for table in tables if table in " ".join(statements)):
            edit(database, f"TRUNCATE TABLE {table}")
            database.insert(table, saved[table].partition(b"\n")[0].decode().split(), saved[table], "TSVWithNames")
    assert found == {name: faults for name, (_, faults) in EDITS.items()}


def test_sealing_again_hides_no_edit(database, checkpoint):
    edit(database, *EDITS["review flipped"][0], copied("stored_events", "'x' AS id", "conversation = 'other'"))
    assert compare(database, seal(database)).faults == {("changed", "chat"), ("slipped_in", "other")}
    edit(database, *EDITS["log deleted"][0])
    seal(database, SigningKey.generate("example.com/log"))
    assert ("log", "") in compare(database, checkpoint).faults


def test_honest_work_is_no_difference(database, checkpoint, new_database):
    send(database, call(), call("late"), received=wall_clock() - HOUR)
    Replay(Store.on(database).audit, {"cap": 5}).run(["chat", "other"], apply=True)
    found = compare(database, checkpoint)
    assert (found.faults, +found.unsealed, found.late) == (set(), {"event": 1, "policy": 1}, {("event", "chat"): 1})
    erase(database, ["chat"], by="ana", now=wall_clock())
    found = compare(database, checkpoint)
    assert (found.faults, [(each.by, each.is_sealed) for each in found.erasures]) == (set(), [("ana", False)])
    assert b"chat" not in b"".join(chunk for table in LOG for chunk in database.export(f"SELECT * FROM {table}", "TSV"))
    expire(database, 1, wall_clock() + 48 * HOUR)
    later, file, restored = seal(database), BytesIO(), new_database()
    write_backup(database, file)
    Backup(ZipFile(file), "backup").restore(restored)
    assert seal(restored) == later
    found = compare(restored, checkpoint)
    assert found.faults == set()
    assert {(each.cause, each.is_sealed) for each in found.erasures} == {("request", True), ("retention", True)}
    assert compare(restored, later).erasures == []
    edit(restored, "stored_erasures DELETE WHERE cause = 'request'")
    assert compare(restored, later).faults == {("removed", "")}


def test_an_erasure_covers_no_other_conversation_and_nothing_later(database, checkpoint):
    erase(database, ["chat"], by="ana", now=wall_clock())
    send(database, call("afresh", time=to_rfc3339(wall_clock() + HOUR)))
    later = seal(database)
    assert compare(database, later).faults == set()
    erase_seals(database, ["chat", "other"])
    claimed = copied("stored_erased_seals", "SHA256('chat') AS name_digest", "name_digest = SHA256('other')")
    edit(database, claimed, "TRUNCATE TABLE stored_events")
    [fault] = compare(database, later).found
    assert "no erasure explains it: 4," in fault.detail


def test_spans_that_move_and_are_then_erased_are_no_difference(database):
    store = Store.on(database)
    one_by_one(store.audit, SUB_AGENT_LAST[:3])
    first = seal(database)
    one_by_one(store.audit, SUB_AGENT_LAST[3:6])
    review(database, "main")
    seal(database)
    one_by_one(store.audit, SUB_AGENT_LAST[6:])
    found = compare(database, first)
    assert (found.faults, ("main", "sub") in found.moved) == (set(), True)
    assert compare(database, seal(database)).moved == {}
    erase(database, ["sub"], by="ana", now=wall_clock())
    found = compare(database, first)
    assert (found.faults, len(found.followed)) == (set(), 2)
    kept = b"".join(database.export("SELECT * FROM stored_seals", "TSV"))
    assert not any(span.digest.hex().encode() in kept for span in STORY[3:])


def test_a_forged_move_hides_nothing(database):
    one_by_one(Store.on(database).audit, [t.model(1, "a"), t.tool(2, parent=1)])
    checkpoint = seal(database)
    edit(
        database,
        "INSERT INTO stored_moves (conversation, id, digest, moved_to) SELECT 'a', id, digest, 'b' FROM stored_events",
        "INSERT INTO stored_events SELECT * REPLACE ('b' AS conversation) FROM stored_events WHERE type = 'model.call'",
        "stored_events UPDATE moved = true WHERE conversation = 'a'",
    )
    # One span names its conversation, and the other is not where it is said to have gone.
    assert [fault.conversation for fault in compare(database, checkpoint).found if fault.kind == "removed"] == [
        "a",
        "a",
    ]


def test_a_conversation_marked_as_being_written_long_ago_is_not_sound(database):
    send(database, call(), clock=lambda: wall_clock() - HOUR)
    edit(database, "stored_conversations UPDATE judged = false WHERE 1")
    assert [fault.kind for batch in verify(database) for fault in batch.faults] == ["unfinished"]


@pytest.mark.parametrize(("minutes", "faults"), [(1, set()), (90, {("changed", "chat")})])
def test_an_earlier_receipt_from_a_stale_worker_is_listed_and_can_be_proved(database, minutes, faults):
    fill(database)
    checkpoint = seal(database)
    edit(database, copied("stored_events", f"received_at - INTERVAL {minutes} MINUTE AS received_at"))
    comparison = compare(database, checkpoint)
    assert (comparison.faults, comparison.received_earlier.total()) == (faults, int(not faults))
    if not faults:
        assert prove(database, "chat")[1] == 0


def test_what_a_stale_worker_adds_to_an_erased_conversation_is_not_sealed(database):
    fill(database)
    edit(database, copied("stored_events", "'kept' AS conversation"))
    erase(database, ["chat"], by="ana", now=wall_clock())
    seal(database)
    edit(database, copied("stored_events", "'chat' AS conversation", "conversation = 'kept'"))
    checkpoint = seal(database)
    erase(database, ["chat"], by="ana", now=wall_clock())
    assert not compare(database, checkpoint).faults
