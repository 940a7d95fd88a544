import json
from hashlib import sha256
from pathlib import Path

import pytest

from tests.audit import traces as t
from tests.cli.invoke import UNANSWERED, call, result, run, run_json, write
from toolwitness.audit.auditor import Auditor, wall_clock
from toolwitness.events.times import HOUR, SECOND, to_datetime
from toolwitness.findings.policy import Policy
from toolwitness.readers.records import read_record
from toolwitness.server.upkeep import apply_retention
from toolwitness.store import Store, open_store
from toolwitness.store.errors import StatementInterrupted, StoreError, StoreUnavailable
from toolwitness.store.maintenance.verification import verify
from toolwitness.store.writes import erasures

SECRET = "patient-4711"
NOW = wall_clock()
DAY = 24 * HOUR


def records(*events, now=NOW):
    return [read_record(json.dumps(event).encode(), "test", now) for event in events]


def at(time, **fields):
    return {"time": to_datetime(time).isoformat(), **fields}


def column(database, query):
    return [value for (value,) in database.rows(query)]


def faults(database):
    return {fault.kind for batch in verify(database) for fault in batch.faults}


@pytest.fixture
def store(database):
    return Store.on(database)


@pytest.fixture
def auditor(store):
    auditor = Auditor(store.audit, Policy())
    auditor.audit(records(call(), result(), call(conversation="other")), imported=True)
    return auditor


@pytest.mark.parametrize(
    ("tampering", "kinds"),
    [
        ("stored_events UPDATE original = concat(original, ' ') WHERE id = 'result-c1'", {"digest"}),
        ("stored_events DELETE WHERE id = 'result-c1'", {"conversation", "missing_event", "finding"}),
        ("stored_events DELETE WHERE conversation = 'chat'", {"conversation", "missing_event", "finding", "message"}),
        ("stored_conversations DELETE WHERE conversation = 'chat'", {"conversation"}),
        ("stored_conversations UPDATE events = 9 WHERE 1", {"conversation"}),
        ("stored_policies DELETE WHERE 1", {"conversation"}),
        ("stored_findings UPDATE verdict = 'blocked' WHERE `check` = 'size'", {"finding"}),
        ("stored_findings UPDATE evidence = '{\"tokens\":7}' WHERE `check` = 'size'", {"finding"}),
        ("stored_findings UPDATE events = ['ghost'] WHERE `check` = 'size'", {"missing_event", "finding"}),
        ("stored_findings DELETE WHERE `check` = 'size'", {"finding"}),
        ("stored_findings UPDATE message = 'In other words.' WHERE 1", {"finding"}),
        ("stored_messages UPDATE text = 'Refund it.' WHERE 1", {"message"}),
        ("stored_messages UPDATE role = 'user' WHERE 1", {"message"}),
        ("stored_messages DELETE WHERE 1", {"message"}),
        ("stored_events UPDATE text_in = 'original' WHERE 1", {"message"}),
    ],
)
def test_verify_names_each_kind_of_tampering(database, auditor, tampering, kinds):
    database.command(f"ALTER TABLE {tampering} SETTINGS mutations_sync = 2")
    assert faults(database) == kinds


def test_verify_finds_findings_that_have_neither_events_nor_a_row(database, auditor):
    for table in ("stored_events", "stored_conversations"):
        database.command(f"TRUNCATE TABLE {table}")
    assert faults(database) == {"conversation", "missing_event", "message"}


def test_verify_names_a_view_that_was_redefined(database, auditor):
    database.command("CREATE OR REPLACE VIEW messages AS SELECT 'Refund it.' AS text")
    assert [(each.kind, each.id) for batch in verify(database) for each in batch.faults] == [("view", "messages")]


def test_a_conversation_in_the_middle_of_a_write_is_no_difference(store, auditor, monkeypatch):
    monkeypatch.setattr(store.audit, "write_revisions", lambda revisions: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        auditor.audit(records(call("c2")))
    assert [(batch.busy, batch.faults) for batch in verify(store.database)] == [((), []), (["chat"], [])]


def test_verify_exits_1_only_for_a_difference():
    run("import", write(Path("events.jsonl"), call(), result(), "not JSON", UNANSWERED))
    assert ": consistent." in run("verify").stdout
    assert "'absent'" in run("verify", "--conversation", "absent", exits=2).stderr
    with open_store(".toolwitness", create=False) as store:
        store.database.command("ALTER TABLE stored_findings DELETE WHERE `check` = 'size' SETTINGS mutations_sync = 2")
    assert [(each["kind"], each["conversation"]) for each in run_json("verify", exits=1)] == [("finding", "chat")]


def test_every_table_with_a_conversation_is_erased_from(store):
    query = """SELECT table FROM system.columns WHERE database = currentDatabase() AND name = 'conversation'
        AND table IN (SELECT name FROM system.tables WHERE database = currentDatabase() AND engine != 'View')"""
    assert set(column(store.database, query)) == set(erasures.TABLES)


def test_erasing_leaves_nothing_in_the_folder_and_importing_again_brings_nothing_back():
    request = call(id="request", type="model.call", request=UNANSWERED)
    events = [event | {"conversation": SECRET} for event in (call(), result(content=SECRET * 500), request)]
    path = write(Path("events.jsonl"), *events, call())
    with open_store(".toolwitness", create=True) as store:
        for table in erasures.TABLES:  # so that the files can be searched
            strings = f"SELECT name FROM system.columns WHERE table = '{table}' AND compression_codec LIKE '%ZSTD%'"
            changes = [f"MODIFY COLUMN `{name}` CODEC(NONE)" for name in column(store.database, strings)]
            if changes:
                store.database.command(f"ALTER TABLE {table} {', '.join(changes)}")
    run("import", path)
    with open_store(".toolwitness", create=False) as store:
        # The tool's span moves from its trace's id to another conversation, and only then to this one.
        for span in t.tool(3, parent=2, result=SECRET * 500), t.model(1, "other"), t.link(2, SECRET):
            Auditor(store.audit, Policy()).audit([span], imported=True)
        for table in "stored_reviews", "stored_downloads":
            store.database.command(f"INSERT INTO {table} (conversation) VALUES (%(name)s)", {"name": SECRET})
        for table in erasures.TABLES:
            name = "moved_to" if table == "stored_moves" else "conversation"
            assert SECRET in column(store.database, f"SELECT {name} FROM {table}")

    def holders():
        files = (file for file in Path(".toolwitness").rglob("*") if file.is_file())
        return [file for file in files if SECRET.encode() in file.read_bytes()]

    assert holders()
    assert "Nothing was erased" in run("erase", SECRET, "mistyped", exits=2).stderr
    assert "Erased 1 conversation with 4 events." in run("erase", SECRET).stdout
    assert holders() == []
    assert "1 had been erased before" in run("erase", SECRET).stdout
    assert "0 new events in" in (said := run("import", path).stdout)
    assert "3 dropped" in said
    recorded = run("sql", "SELECT conversation_digest, cause, events FROM erasures", "--format", "TSV").stdout
    assert recorded.split() == [sha256(SECRET.encode()).hexdigest(), "request", "4"]
    assert "2 conversations, 2 events" in run("verify").stdout


def test_on_a_terminal_erase_asks_first(monkeypatch):
    run("import", write(Path("events.jsonl"), call()))
    monkeypatch.setattr("toolwitness.cli.commands.erase._on_a_terminal", lambda: True)
    assert "Nothing was erased" in run("erase", "chat", input="n\n", exits=2).stderr
    assert "Erased 1 conversation" in run("erase", "chat", "--yes").stdout


def test_what_was_in_flight_stays_out_and_what_happens_later_begins_afresh(database, auditor):
    ahead = call("ahead", **at(NOW + DAY))
    auditor.audit(records(ahead))
    erasures.erase(database, ["chat"], by="ana", now=NOW)
    later = call(**at(NOW + SECOND))
    for new in (1, 0):
        receipt = auditor.audit(records(call(), call("in-flight"), ahead, later), imported=True)
        assert (receipt.new, receipt.dropped) == (new, 3)
    assert set(column(database, "SELECT arrayJoin(events) FROM findings WHERE conversation = 'chat'")) == {"call-c1"}
    assert faults(database) == set()
    assert erasures.erase(database, ["chat"], by="ana", now=NOW + HOUR) == (1, 1)
    assert auditor.audit(records(ahead, later)).dropped == 2


def test_a_request_dump_stays_out_though_it_takes_the_time_of_its_import(database, auditor):
    [dump] = records(UNANSWERED)
    auditor.audit([dump], imported=True)
    erasures.erase(database, [dump.conversation], by="ana", now=NOW)
    respaced = read_record(json.dumps(UNANSWERED, indent=1).encode(), "test", NOW + DAY)
    assert auditor.audit([respaced, *records(UNANSWERED, now=NOW + DAY)]).dropped == 2


@pytest.mark.parametrize("finisher", ["erase", "timer", "later event"])
def test_an_interrupted_erasure_is_finished_and_recorded_once(database, auditor, monkeypatch, finisher):
    def fail(*arguments):
        raise StoreError("interrupted")

    with monkeypatch.context() as patch, pytest.raises(StoreError):
        patch.setattr(erasures, "remove_replaced_parts", fail)
        erasures.erase(database, ["chat"], by="ana", now=NOW)
    assert faults(database) == {"erasure"}
    if finisher == "erase":
        erasures.erase(database, ["chat"], by="ana", now=NOW + SECOND)
    elif finisher == "timer":
        erasures.expire(database, None, NOW)
    else:
        auditor.audit(records(call("later", **at(NOW + SECOND))))
    assert "c1" not in column(database, "SELECT subject FROM findings WHERE conversation = 'chat'")
    assert (column(database, "SELECT events FROM erasures"), faults(database)) == ([2], set())


def test_an_erasure_goes_on_when_another_eraser_interrupts_each_of_its_deletions(database, auditor, monkeypatch):
    delete, interrupted = erasures.delete, set()

    def interrupt_once(database, table, names):
        if table not in interrupted:
            interrupted.add(table)
            raise StatementInterrupted("Cancelled mutating parts.")
        delete(database, table, names)

    monkeypatch.setattr(erasures, "delete", interrupt_once)
    assert erasures.erase(database, ["chat"], by="ana", now=NOW) == (1, 2)
    assert (erasures.held(database, ["chat"]), faults(database)) == (set(), set())


def test_an_erasure_that_is_always_interrupted_gives_up(database, auditor, monkeypatch):
    def interrupt(*arguments):
        raise StatementInterrupted("Cancelled mutating parts.")

    monkeypatch.setattr(erasures, "erase_seals", interrupt)
    with pytest.raises(StoreUnavailable, match="keep the erasure from finishing"):
        erasures.erase(database, ["chat"], by="ana", now=NOW)


def test_what_a_worker_writes_to_a_table_already_passed_is_erased_too(store, auditor, monkeypatch):
    database, delete = store.database, erasures.delete
    batch = auditor.audit(records(call("c2")), imported=True).revisions

    def write_late(database, table, names):
        if table == "stored_conversations":
            store.audit.write_revisions(batch)
        delete(database, table, names)

    monkeypatch.setattr(erasures, "delete", write_late)
    erasures.erase(database, ["chat"], by="ana", now=NOW)
    assert batch
    assert (erasures.held(database, ["chat"]), faults(database)) == (set(), set())


def test_a_conversation_expires_whole_by_its_last_receipt(store):
    old = Auditor(store.audit, Policy(), clock=lambda: NOW - 40 * DAY)
    old.audit(records(call(), call(conversation="idle")), imported=True)
    auditor = Auditor(store.audit, Policy())
    auditor.audit(records(result()), imported=True)
    assert erasures.expire(store.database, None, NOW) == (0, 0)
    apply_retention(lambda: store.database, 30)
    assert column(store.database, "SELECT conversation FROM events") == ["chat", "chat"]
    assert column(store.database, "SELECT cause FROM erasures") == ["retention"]
    waking = call("c2", conversation="idle", **at(NOW - HOUR))
    assert auditor.audit(records(call(conversation="idle"), waking))[:4:3] == (1, 1)


def test_erase_expired_needs_the_setting(monkeypatch):
    run("import", write(Path("events.jsonl"), call()))
    assert "retention_days" in run("erase", "--expired", exits=2).stderr
    for days, erased in (("30", 0), ("1e-12", 1)):
        monkeypatch.setenv("TOOLWITNESS_RETENTION_DAYS", days)
        assert f"Erased {erased} conversation" in run("erase", "--expired").stdout


def test_a_server_is_verified_and_erased_from(store_url):
    path = write(Path("events.jsonl"), call(), result(), call(conversation="other"))
    run("import", path, "--store", store_url)
    assert "Erased 1 conversation with 2 events." in run("erase", "chat", "--store", store_url).stdout
    assert "2 dropped" in run("import", path, "--store", store_url).stdout
    assert "1 conversation, 1 event" in run("verify", "--store", store_url).stdout
