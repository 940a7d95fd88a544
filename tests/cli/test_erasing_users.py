"""`erase --user` reaches all that is the user's and nothing else, or says what it cannot tell."""

import json

import pytest

from tests.cli.invoke import UNANSWERED, result, run, write
from tests.readers.otlp import spans as s
from toolwitness.audit.auditor import wall_clock
from toolwitness.events.times import HOUR
from toolwitness.store import open_store
from toolwitness.store.writes.erasures import expire

THEIRS = {"labels": {"user": "u-7"}}


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


def load(store, *lines):
    run("import", write(store.parent / "input.jsonl", *lines), "--store", store)


def ask(store, query):
    return run("sql", query, "--format", "TSVRaw", "--store", store).stdout


def left(store):
    return set(ask(store, "SELECT DISTINCT conversation FROM events").split())


def request(n, trace, user, conversation=None):
    """A web request's span, which is no part of an agent's run."""
    return s.span(n, {"http.route": "/ask", "enduser.id": user, "session.id": conversation}) | {"traceId": trace * 32}


def tool(n, trace, inside, conversation=None):
    return s.tool(n, f"c{n}", {"session.id": conversation}, inside=inside) | {"traceId": trace * 32}


def test_unreadable_events_go_too(store):
    cut = json.dumps(THEIRS | result(conversation="cut", content="second words and"))[:-5]
    in_python = repr(result(conversation="sound", content="third words"))
    others = result(conversation="other", time="yesterday", labels={"user": "u-77"}, content="u-7")
    load(
        store,
        result(conversation="sound", content="first words", **THEIRS),
        result(conversation="undated", time="yesterday", **THEIRS),
        result(conversation="unknown", type="tool.hum", **THEIRS),
        cut,
        in_python,
        others,
    )
    assert len(left(store)) == 6
    run("erase", "--user", "u-7", "--store", store)
    assert left(store) == {"other"}


def test_a_request_that_names_the_user_to_its_provider_goes(store):
    named = {"a": {"metadata": {"user_id": "u-7"}}, "b": {"user": "u-7"}, "c": {"user": "u-8"}}
    event = {"id": "m", "type": "model.call", "time": 1767225600}
    load(store, *(event | {"conversation": name, "request": UNANSWERED | more} for name, more in named.items()))
    run("erase", "--user", "u-7", "--store", store)
    assert left(store) == {"c"}


def test_a_line_that_ends_within_a_name_is_a_doubt_and_stays(store):
    cut = json.dumps(result(conversation="cut", labels={"user": "u-77"}))[:-4]
    load(store, result(**THEIRS), cut, result("c2", conversation="last"))
    said = run("erase", "--user", "u-7", "--store", store, exits=2)
    assert "Erased 1 conversation" in said.stdout
    assert "cut: its unreadable event from" in said.stderr
    assert left(store) == {"cut", "last"}


@pytest.mark.parametrize("request_comes_first", [True, False])
def test_a_trace_goes_that_names_the_user_only_on_a_span_that_is_not_kept(store, request_comes_first):
    requests = s.export(request(1, "a", "u-7"), request(1, "b", "u-7", "linked"), request(1, "c", "u-8"))
    tools = s.export(tool(2, "a", 9), tool(3, "a", 9, "sub-agent"), tool(2, "b", 1), tool(2, "c", 1, "other"))
    for export in (requests, tools) if request_comes_first else (tools, requests):
        load(store, export)
    assert "u-7" not in ask(store, "SELECT * FROM stored_traces")
    run("erase", "--user", "u-7", "--store", store)
    assert left(store) == {"other"}
    assert ask(store, "SELECT uniqExact(user) FROM stored_traces WHERE user != ''").strip() == "1"
    run("verify", "--store", store)


def test_a_trace_of_several_users_is_divided_by_its_parents(store):
    tools = tool(3, "a", 1, "theirs"), tool(4, "a", 2, "other"), tool(5, "a", 9, "unclear")
    load(store, s.export(request(1, "a", "u-7"), request(2, "a", "u-8"), *tools))
    assert "unclear: its trace" in run("erase", "--user", "u-7", "--store", store, exits=2).stderr
    assert left(store) == {"other", "unclear"}


def test_the_mark_of_a_user_expires_unless_its_trace_has_a_conversation(store):
    load(store, s.export(request(1, "a", "u-7"), request(1, "b", "u-8"), tool(2, "b", 1, "kept")))
    with open_store(str(store), create=False) as opened:
        opened.database.command(
            "ALTER TABLE stored_traces UPDATE written_at = now() - 3 * 86400 WHERE 1 SETTINGS mutations_sync = 2"
        )
        expire(opened.database, 2, wall_clock() + HOUR)
    assert ask(store, "SELECT trace FROM stored_traces WHERE user != ''").split() == ["b" * 32]
