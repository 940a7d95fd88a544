"""What only a ClickHouse server does, on its own listener."""

import random
import threading
import time
from contextlib import closing, suppress

import pytest

from tests import builders as b
from tests.store.listener import Listener
from toolwitness.audit.auditor import Auditor
from toolwitness.findings.policy import Policy
from toolwitness.store import open_store
from toolwitness.store.engine.clients import connect
from toolwitness.store.engine.database import insert_rows
from toolwitness.store.engine.mutations import delete_where
from toolwitness.store.errors import StoreError, StoreUnavailable
from toolwitness.store.reads.originals import select_originals

pytestmark = pytest.mark.system


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Listener(tmp_path_factory.mktemp("clickhouse"), send_timeout=1) as server:
        yield server


@pytest.fixture
def store(server):
    with open_store(server.url, create=True) as store:
        yield store


@pytest.mark.parametrize("by_select", [False, True])
def test_an_insert_that_equals_a_deleted_one_is_kept(store, by_select):
    row = {"session": f"s{by_select}", "written_at": "2099-01-01 00:00:00"}
    for _ in range(2):
        delete_where(store.database, "stored_sign_outs", "1", {})
        if by_select:
            store.database.command("INSERT INTO stored_sign_outs SELECT %(session)s, %(written_at)s ORDER BY ALL", row)
        else:
            insert_rows(store.database, "stored_sign_outs", [row])
    assert list(store.database.rows("SELECT count() FROM stored_sign_outs")) == [(1,)]


def test_a_reader_of_originals_may_pause_for_longer_than_the_server_waits(store):
    noise = random.Random(1)
    results = [b.result(f"c{n}", content=noise.randbytes(1000).hex()) for n in range(20_000)]
    for start in range(0, len(results), 2000):
        Auditor(store.audit, Policy()).audit(b.records_of(b.events_of(results[start : start + 2000], f"long{start}")))
    originals = select_originals(store.database, "startsWith(conversation, 'long')", {})
    next(originals)
    time.sleep(3)
    assert sum(1 for _ in originals) == len(results) - 1


@pytest.mark.parametrize("format", ["TSV", "JSONEachRow"])
def test_an_error_in_mid_stream_is_told_in_the_servers_words_and_is_no_part_of_the_result(store, format):
    query, received = "SELECT number, throwIf(number = 3000000, 'low tide') FROM numbers(9000000)", []
    with pytest.raises(StoreError, match="answered: low tide"):
        for chunk in store.database.export(query, format):
            received.append(chunk)
    assert received
    assert b"Exception" not in b"".join(received)


@pytest.mark.parametrize("rows_before", [0, 3_000_000])
def test_a_cancelled_query_is_worth_trying_again(server, store, rows_before):
    def cancel():
        with closing(connect(server.url_of("default"), create=False)) as administrator:
            while not done.wait(0.5):
                with suppress(StoreError):  # there may be none at this moment
                    administrator.command("KILL QUERY WHERE user = 'writer' ASYNC")

    thread, done = threading.Thread(target=cancel), threading.Event()
    thread.start()
    try:
        with pytest.raises(StoreUnavailable, match="QUERY_WAS_CANCELLED"):
            list(
                store.database.rows(
                    f"SELECT number FROM numbers(1e11) WHERE intHash64(number) = 1 OR number < {rows_before}"
                )
            )
    finally:
        done.set()
        thread.join()


@pytest.mark.parametrize("user", ["writer", "reader", "default"])
def test_no_query_of_ours_is_logged(server, store, user):
    with closing(connect(server.url_of(user), create=False)) as database:
        assert list(database.rows("SELECT getSetting('log_queries')")) == [(False,)]


def test_one_outage_is_always_told_in_the_same_words(server, store):
    server.stop()
    said = set()
    try:
        for _ in range(2):
            with pytest.raises(StoreUnavailable, match="refused") as outage:
                list(store.database.rows("SELECT 1"))
            said.add(str(outage.value))
    finally:
        server.start()
    assert len(said) == 1
