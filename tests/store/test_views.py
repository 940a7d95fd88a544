"""The analysts' views, against what Python counts from the same events and findings."""

import json
from collections import Counter, defaultdict
from contextlib import closing

import pytest

from tests.builders import CUT_ARGUMENTS, START, TIMETABLE, call, events_of, records_of, reduction, result
from tests.conftest import fresh_name
from tests.docs.demo_store import demo_store
from toolwitness.audit.auditor import Auditor
from toolwitness.findings.policy import Policy
from toolwitness.findings.review import outcome_of, share_correct
from toolwitness.readers.records import read_record
from toolwitness.store import Store
from toolwitness.store.engine.clients import PooledDatabase
from toolwitness.store.engine.locations import Folder
from toolwitness.store.reads.filters import FindingFilter
from toolwitness.store.reads.findings import select_findings
from toolwitness.store.reads.reviews import reviews_of
from toolwitness.store.reads.statuses import given_statuses
from toolwitness.store.writes.reviews import add_reviews


@pytest.fixture
def database(engine_folder):
    with closing(PooledDatabase(Folder(str(engine_folder), fresh_name()), create=True)) as database:
        yield database


@pytest.fixture(scope="module")
def week(engine_folder):
    with demo_store(engine_folder) as week:
        week.findings = list(select_findings(week.database, FindingFilter()))
        week.blocks = [each for each in week.findings if each.verdict == "blocked"]
        week.reviews = reviews_of(week.database, week.blocks)
        readable = [record for record in week.records if not record.error]
        week.events = [json.loads(record.original) for record in sorted(readable, key=lambda record: record.time)]
        # Every count below must survive redelivery, and a second copy of each stored row.
        Auditor(Store.on(week.database).audit, Policy()).audit(week.records[::20], imported=True)
        for table in ("stored_findings", "stored_reviews"):
            week.database.command(f"SYSTEM STOP MERGES {table}")
            columns = "SELECT name FROM system.columns WHERE database = currentDatabase()"
            rows = week.database.rows(f"{columns} AND table = '{table}' AND default_kind IN ('', 'DEFAULT')")
            names = ", ".join(f"`{name}`" for (name,) in rows)
            week.database.command(f"INSERT INTO {table} ({names}) SELECT {names} FROM {table}")
        yield week


def counted(database, columns, view):
    return Counter(database.rows(f"SELECT {columns} FROM {view}"))


def of_type(week, type):
    return [event for event in week.events if event.get("type") == type]


def test_reductions_are_those_reported_and_those_that_a_framework_marked(week):
    fields = ("conversation", "reducer", "generic", "level", "reason", "tokens_after")
    reported = Counter(tuple(map(event.get, fields)) for event in of_type(week, "tool.reduction"))
    columns = "conversation, reducer, generic, level, overflow_reason, tokens_after"
    assert counted(week.database, columns, "reductions WHERE level != 'marker'") == reported
    cut = [event for event in of_type(week, "tool.result") if "lines truncated]" in str(event.get("content"))]
    marked = Counter((event["conversation"], True, None, event["tokens"]) for event in cut)
    columns = "conversation, generic, tokens_before, tokens_after"
    assert counted(week.database, columns, "reductions WHERE level = 'marker'") == marked != Counter()


def test_reducer_candidates_rank_tools_by_generic_reductions(week):
    reduced = [each for each in week.findings if "reducer" in each.evidence]
    generic = Counter(each.tool for each in reduced if each.evidence["generic"])
    total = Counter(each.tool for each in reduced)
    rows = list(week.database.rows("SELECT tool, generic_reductions, generic_share FROM reducer_candidates"))
    assert sorted(rows) == sorted((tool, count, count / total[tool]) for tool, count in generic.items())
    assert rows[0][0] == generic.most_common(1)[0][0]


def test_a_tools_error_rate_is_of_the_calls_whose_outcome_was_reported(database):
    steps = [call(name) for name in "abcd"] + [call("e", tool="tides")]
    steps += [result("a", content='{"answer":"error"}'), result("b"), result("c", content="No port.", is_error=True)]
    Auditor(Store.on(database).audit, Policy()).audit(records_of(events_of(steps, "trip")), imported=True)
    rows = database.rows("SELECT tool, calls, errors, successes, unknown, error_rate, last_error > 0 FROM tool_errors")
    assert list(rows) == [("ferries", 4, 1, 2, 1, 1 / 3, 1), ("tides", 1, 0, 0, 1, None, None)]


def test_overflows_are_the_size_blocks_and_add_up_by_reason(week):
    blocks = [each for each in week.blocks if each.check == "size"]
    rows = Counter((e.id, None if "marker" in e.evidence else e.evidence["tokens"], e.evidence["cap"]) for e in blocks)
    assert counted(week.database, "finding, tokens, cap", "overflows") == rows
    tally = Counter((each.reason, each.enforced) for each in blocks)
    expected = Counter(
        (reason, count, tally[reason, True], tally[reason, False], tally[reason, None])
        for reason, count in Counter(each.reason for each in blocks).items()
    )
    assert counted(week.database, "reason, overflows, stopped, went_through, unknown", "overflow_by_reason") == expected


def test_the_backlog_is_the_unreviewed_blocks(week):
    muted = {name for name, status in given_statuses(week.database).items() if status == "muted"}
    waiting = {each.id: each for each in week.blocks if not week.reviews.get(each.id) and each.problem not in muted}
    rows = list(week.database.rows("SELECT finding, toUnixTimestamp(now()) - age_seconds FROM review_backlog"))
    assert 0 < len(rows) == len(waiting) < len(week.blocks)
    assert dict(rows) == pytest.approx({name: each.time / 1e6 for name, each in waiting.items()}, abs=5)


def test_block_precision_equals_the_review_pages(week):
    outcomes = defaultdict(Counter)
    for each in week.blocks:
        outcomes[each.check, each.reason][outcome_of(week.reviews.get(each.id, []))] += 1
    rows = list(week.database.rows("SELECT * FROM block_precision"))
    assert len(rows) == len(outcomes)
    for check, reason, *figures in rows:
        tally = outcomes[check, reason]
        decided = [tally[name] for name in ("correct", "incorrect", "unsure", "disputed")]
        share = share_correct(*decided[:2]) or [None] * 3
        assert figures == pytest.approx([tally.total(), sum(decided), *decided, *share])


def test_adapter_preservation_follows_from_the_rewrites(week):
    tallies = defaultdict(Counter)
    for event in of_type(week, "history.repair"):
        if event["action"] == "rewrite_arguments":
            kept = "discarded" if event["after"] == {} else "invented"
            kept = "preserved" if event.get("before") in event["after"].values() else kept
            tallies[event["adapter"]][kept if "before" in event else "not_recorded"] += 1
    expected = Counter()
    for adapter, tally in tallies.items():
        known = [tally[name] for name in ("preserved", "discarded", "invented")]
        expected[adapter, *known, tally["not_recorded"], known[0] / sum(known) if any(known) else None] += 1
    columns = "adapter, preserved, discarded, invented, not_recorded, preserved_share"
    assert counted(week.database, columns, "adapter_preservation WHERE action = 'rewrite_arguments'") == expected


def test_failure_marking_follows_from_the_calls_and_their_results(week):
    def name(event):
        return event["conversation"], event.get("call_id")

    failed = {name(event): event.get("is_error", False) for event in of_type(week, "tool.result")}
    guessed = {name(event) for event in of_type(week, "history.repair") if event.get("adapter") == "lenient-parser"}
    broken = {(each.conversation, each.subject) for each in week.blocks if each.check == "arguments"}
    calls, tallies = of_type(week, "tool.call"), defaultdict(Counter)
    for number, event in enumerate(calls):
        if name(event) in guessed:
            tallies[event["agent"], event["tool"]]["guessed", failed[name(event)]] += 1
        elif name(event) in broken:
            same = (event["conversation"], event["tool"])
            following = next(each for each in calls[number + 1 :] if (each["conversation"], each["tool"]) == same)
            tallies[event["agent"], event["tool"]]["marked", failed[name(following)]] += 1
    expected = Counter()
    for group, tally in tallies.items():
        for handling in ("marked", "guessed"):
            ok, error = tally[handling, False], tally[handling, True]
            group += (ok + error, ok, error, error / (ok + error) if ok + error else None)
        expected[group] += 1
    columns = "agent, tool, marked, next_ok, next_error, next_error_share, "
    columns += "guessed, guessed_ok, guessed_error, guessed_error_share"
    # Calls that only a model's reply shows have no events to derive the figures from.
    found = counted(week.database, columns, "failure_marking")
    assert len(expected) > 1
    assert Counter({row: count for row, count in found.items() if row[:2] in tallies}) == expected


@pytest.mark.parametrize("view", ["reductions", "overflows", "review_backlog", "repair_actions"])
def test_a_filter_on_time_reaches_the_sort_key(week, view):
    def rows_read(condition):
        query = f"SELECT * FROM (EXPLAIN ESTIMATE SELECT * FROM {view} WHERE {condition})"
        return sum(rows for _, table, _, rows, _ in week.database.rows(query) if table == "stored_findings")

    assert 0 < rows_read("time > now() - INTERVAL 3 HOUR") < rows_read("true") / 3


def live(database):
    """Sends events to one auditor, each in a batch of its own, so that findings are revised as they come."""
    auditor, sent = Auditor(Store.on(database).audit, Policy()), []

    def send(*events):
        for event in events:
            sent.append({"id": f"e{len(sent)}", "time": START + len(sent), "conversation": "c", "agent": "a"} | event)
            auditor.audit([read_record(json.dumps(sent[-1]).encode(), "test", 0)], imported=True)

    return send


BROKEN = call(arguments=CUT_ARGUMENTS)
FAILED = result(is_error=True)


def repair(action, **fields):
    return {"type": "history.repair", "action": action, "call_id": "a", **fields}


GUESS = repair("rewrite_arguments", before=CUT_ARGUMENTS, after={"port": "Busan"})
ENDINGS = {
    "unanswered": ([BROKEN], "neither", "unknown"),
    "made-up success": ([BROKEN, repair("add_result", after={"content": "OK"})], "neither", "unknown"),
    "run anyway": ([BROKEN, result()], "guessed", "ok"),
    "guess failed": ([BROKEN, GUESS, FAILED], "guessed", "error"),
    "guess unanswered": ([BROKEN, GUESS], "guessed", "unknown"),
    "added error": ([BROKEN, repair("add_result", after={"is_error": True})], "marked", "no_next_call"),
    "next unanswered": ([BROKEN, FAILED, call("b")], "marked", "unknown"),
    "next failed": ([BROKEN, FAILED, call("b"), result("b", is_error=True), call("c"), result("c")], "marked", "error"),
    "next broken": ([BROKEN, FAILED, call("b", arguments="{")], "marked", "error"),
    "id reused": ([BROKEN, FAILED, call(), result()], "marked", "ok"),
    "another tool": ([BROKEN, FAILED, call("b", tool="trains"), result("b")], "marked", "no_next_call"),
    "another thread": ([BROKEN, FAILED, call(thread="t"), result(thread="t")], "marked", "no_next_call"),
    "same round": ([BROKEN | {"round": 1}, call("b", round=1), FAILED, result("b")], "marked", "no_next_call"),
    "same instant": (
        [BROKEN | {"seq": 1}, call("b", id="b", time=START, seq=2), FAILED, result("b")],
        "marked",
        "ok",
    ),
}


@pytest.mark.parametrize("case", ENDINGS)
def test_how_a_broken_call_ended(database, case):
    events, *expected = ENDINGS[case]
    live(database)(*events)
    assert list(database.rows("SELECT handling, outcome FROM broken_calls WHERE subject = 'a'")) == [tuple(expected)]


def test_a_revised_block_counts_once_and_its_stale_review_not_at_all(database):
    send = live(database)
    send(BROKEN)
    blocks = list(select_findings(database, FindingFilter(verdicts=["blocked"])))
    add_reviews(database, blocks, reviewer="ann", decision="correct", note="", now=0)
    assert not counted(database, "reason", "review_backlog")
    send(result())
    assert counted(database, "reason", "review_backlog") == {("invalid_call_executed",): 1}
    precision = counted(database, "reason, blocks, reviewed, share", "block_precision")
    assert precision == {("invalid_call_executed", 1, 0, None): 1}


def test_a_result_reduced_twice_counts_once(database):
    further = reduction(generic=True, level="skeleton", tokens_after=40)
    live(database)(call(), result(content=TIMETABLE, tokens=90_000), reduction(), further)
    assert counted(database, "level, tokens_before, tokens_after", "reductions") == {("skeleton", 90_000, 40): 1}
    assert counted(database, "tool, tokens_cut", "reducer_candidates") == {("ferries", 89_960): 1}
    assert counted(database, "overflows, stopped", "overflow_by_reason") == {(1, 1): 1}
