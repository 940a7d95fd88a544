"""Totals equal the findings, whatever happens to a store and whenever they are added up."""

import random
from collections import Counter
from dataclasses import replace

import pytest

from tests import builders as b
from tests.audit import traffic
from tests.audit.stores import Crash
from toolwitness.audit.auditor import Auditor, wall_clock
from toolwitness.audit.replay import Replay
from toolwitness.events.times import HOUR, to_rfc3339
from toolwitness.findings.policy import Policy
from toolwitness.server.upkeep import TotalsKeeper
from toolwitness.settings.model import Price
from toolwitness.store import Store
from toolwitness.store.maintenance.backup import open_backup, write_backup
from toolwitness.store.maintenance.verification import verify
from toolwitness.store.reads import queue
from toolwitness.store.reads.filters import FindingFilter
from toolwitness.store.reads.findings import count_findings, select_findings
from toolwitness.store.reads.problems import ProblemList, select_problems
from toolwitness.store.reads.queue import left_and_next, list_of
from toolwitness.store.reads.totals import select_hours
from toolwitness.store.writes.erasures import erase
from toolwitness.store.writes.prices import set_own_prices
from toolwitness.store.writes.reviews import add_reviews
from toolwitness.store.writes.totals import add_up, discard_outdated

START = 1_767_225_600_000_000
NAMES = ["a", "b", "c", "d"]
KINDS = "`check`, verdict, reason, problem, agent, tool"


@pytest.fixture
def store(database):
    return Store.on(database)


def over_hours(rng, name, steps=14):
    events = traffic.conversation(rng, name, steps)
    return [event | {"time": to_rfc3339(START + n * HOUR // 4 + rng.randrange(999))} for n, event in enumerate(events)]


def filled(store, seed=0):
    rng = random.Random(seed)
    events = [event for name in NAMES for event in over_hours(rng, name)]
    Auditor(store.audit, Policy(cap=100)).audit(b.records_of(events), imported=True)
    add_up(store.database, select_hours(store.database))
    return store.database


def outdated(database):
    return [hour.start for hour in select_hours(database) if not hour.revision]


def assert_equal_to_the_findings(database, rng):
    due = f"""SELECT toStartOfHour(time), {KINDS}, if(outcome = '', 'unreviewed', outcome), count() FROM findings
        LEFT JOIN (SELECT finding AS id, verdict, reason, outcome FROM review_outcomes) AS r USING (id, verdict, reason)
        GROUP BY ALL"""
    got = f"SELECT hour, {KINDS}, review, sum(findings) FROM hourly_findings GROUP BY ALL"
    assert sorted(database.rows(got)) == sorted(database.rows(due))
    since = START + rng.randrange(3 * HOUR)
    wanted = FindingFilter(since=since, until=since + rng.randrange(4 * HOUR))
    found = list(select_findings(database, wanted))
    assert count_findings(database, wanted) == Counter((each.verdict, each.check, each.reason) for each in found)
    # A filter on conversations is answered from single findings.
    assert select_problems(database, wanted) == select_problems(database, replace(wanted, conversations=NAMES))


@pytest.mark.parametrize("seed", range(3))
def test_totals_equal_the_findings_after_late_events_crashes_reviews_replays_and_erasures(seed, store, monkeypatch):
    rng, database = random.Random(seed), store.database
    waiting = [event for name in NAMES for event in over_hours(rng, name)]
    rng.shuffle(waiting)

    def take():
        Auditor(store.audit, Policy(cap=100)).audit(b.records_of(waiting[:12]), imported=True)
        del waiting[:12]

    def review():
        found = list(select_findings(database, FindingFilter()))
        by, decision = rng.choice("xy"), rng.choice(["correct", "incorrect", "unsure"])
        add_reviews(
            database, rng.sample(found, len(found) // 2), reviewer=by, decision=decision, note="", now=wall_clock()
        )

    def crashing(method):
        def call(*arguments):
            if rng.random() < 0.06:
                raise Crash
            method(*arguments)

        return call

    steps = [
        take,
        take,
        take,
        review,
        review,
        review,
        lambda: Replay(store.audit, {"cap": rng.choice([50, 10**6])}).run(NAMES, apply=True),
        lambda: erase(database, [rng.choice(NAMES)], by="me", now=START),
        lambda: database.command("OPTIMIZE TABLE stored_findings FINAL"),
        lambda: discard_outdated(database),
    ]
    take()
    served = 0
    for step in rng.sample(steps, len(steps)):
        for work in (lambda: add_up(database, select_hours(database)), step):
            with monkeypatch.context() as patch:
                for method in ("insert", "command"):
                    patch.setattr(database, method, crashing(getattr(database, method)))
                try:
                    work()
                except Crash:
                    continue
        assert_equal_to_the_findings(database, rng)
        served += sum(bool(hour.revision) for hour in select_hours(database))
    assert served > 0


def test_pages_read_the_totals_and_verify_notices_an_edit_of_them(store):
    database = filled(store)
    before = count_findings(database, FindingFilter())
    assert [fault for each in verify(database) for fault in each.faults] == []
    first = select_hours(database)[-1].start
    database.command(f"ALTER TABLE stored_totals UPDATE findings = 0 WHERE hour = {first} SETTINGS mutations_sync = 2")
    assert count_findings(database, FindingFilter()) != before
    faults = [fault for each in verify(database) for fault in each.faults]
    assert [(fault.kind, fault.id) for fault in faults] == [("totals", to_rfc3339(START))]


def test_looking_at_the_hours_reads_no_finding_and_no_review(store):
    database = filled(store)
    found = list(select_findings(database, FindingFilter()))
    add_reviews(database, found, reviewer="x", decision="correct", note="", now=wall_clock())
    plan = b"".join(database.export("EXPLAIN SELECT * FROM hours", "TSVRaw")).decode()
    assert plan.count("ReadFromMergeTree (checksums)") == 2


def test_an_hour_is_added_up_again_once_it_has_rested_and_no_other_is(store):
    database = filled(store)
    keeper, before = TotalsKeeper(lambda: database), select_hours(database)
    keeper()
    late = b.events_of([b.call(), b.result()], "late")
    Auditor(store.audit, Policy()).audit(b.records_of([each | {"time": to_rfc3339(START)} for each in late]))
    keeper()
    assert outdated(database) == [before[-1].start]
    keeper()
    assert (outdated(database), select_hours(database)[:-1]) == ([], before[:-1])


def test_totals_of_an_hour_that_changes_meanwhile_never_count(store, monkeypatch):
    database = filled(store)
    hours, command = select_hours(database), database.command
    late = [each | {"time": to_rfc3339(START)} for each in b.events_of([b.call(), b.result()], "late")]

    def with_a_late_event(*arguments):
        Auditor(store.audit, Policy()).audit(b.records_of(late))
        command(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(database, "command", with_a_late_event)
        add_up(database, hours)
    command("ALTER TABLE stored_findings DELETE WHERE conversation = 'late' SETTINGS mutations_sync = 2")
    assert select_hours(database)[-1].checksum == hours[-1].checksum
    assert_equal_to_the_findings(database, random.Random(0))


def test_an_erasure_leaves_no_name_in_the_totals(store):
    database = filled(store)
    events = b.events_of([b.call(agent="secret"), b.result(agent="secret")], "private")
    Auditor(store.audit, Policy()).audit(b.records_of(events))
    add_up(database, select_hours(database))
    named = "SELECT count() > 0 FROM stored_totals WHERE agent = 'secret'"
    assert list(database.rows(named)) == [(1,)]
    erase(database, ["private"], by="me", now=wall_clock())
    assert list(database.rows(named)) == [(0,)]


def test_a_new_price_changes_what_problems_cost(store):
    database = store.database
    call = b.request(b.QUESTION, b.asks("a"), b.tells("a", content=b.TIMETABLE), **b.replied(input_tokens=90_000))
    steps = b.call(), b.result(content=b.TIMETABLE, tokens=60_000), call
    Auditor(store.audit, Policy()).audit(b.records_of(b.events_of(steps)), imported=True)

    def cost(price):
        set_own_prices(database, {"claude-opus-4-1": Price(input=price, output=price)})
        before = ProblemList(database, FindingFilter()).select(order="cost", costs=True)[0].cost
        add_up(database, select_hours(database))
        assert list(database.rows("SELECT max(cost) FROM problem_costs")) == [(before,)]
        return before

    assert 2 * cost(1) == pytest.approx(cost(2))


def test_a_restored_store_has_the_same_figures_without_the_totals(store, tmp_path, new_database):
    database, other_database = filled(store), new_database()
    with (tmp_path / "backup.zip").open("wb") as file:
        assert "stored_totals" not in write_backup(database, file).rows
    with open_backup(tmp_path / "backup.zip") as backup:
        backup.restore(other_database)
    assert select_problems(other_database, FindingFilter()) == select_problems(database, FindingFilter())


@pytest.mark.parametrize("verdict", ["blocked", "passed"])
@pytest.mark.parametrize("reviews", [(), ("unreviewed",)])
def test_a_list_and_the_way_through_it_are_those_of_all_its_findings(store, reviews, verdict, monkeypatch):
    monkeypatch.setattr(queue, "_NEAR_IDS", 1)  # so that the next is often, but not always, among them
    database, wanted = filled(store), FindingFilter(verdicts=[verdict], reviews=reviews)
    found = sorted(
        select_findings(database, wanted), key=lambda each: (each.time * (verdict != "passed"), each.id), reverse=True
    )
    ids = [each.id for each in found]
    assert len({each.time // HOUR for each in found}) > 2
    for place in (0, 1, len(ids) // 4, len(ids) // 3, len(ids) // 2, len(ids) - 1):
        assert [each.id for each in list_of(database, wanted, offset=place, limit=3)] == ids[place : place + 3]
        following = [*ids[place + 1 :], ids[0] if reviews else None][0]
        assert left_and_next(database, wanted, found[place]) == (len(ids) - (0 if reviews else place), following)
