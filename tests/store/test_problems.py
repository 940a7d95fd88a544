"""Problems and their statuses in the store."""

from io import BytesIO

import orjson
import pytest

from tests import builders as b
from tests.audit.test_dimensions import REFUSED
from tests.store.problems import BROKEN, broken_call, store_events
from toolwitness.audit.auditor import Auditor, wall_clock
from toolwitness.errors import NotFound, UserError
from toolwitness.events.times import HOUR, to_datetime
from toolwitness.findings.policy import Policy
from toolwitness.readers.records import read_record
from toolwitness.store import Store
from toolwitness.store.maintenance.backup import open_backup, write_backup
from toolwitness.store.reads.filters import FindingFilter
from toolwitness.store.reads.findings import select_findings
from toolwitness.store.reads.problem_details import problem_details
from toolwitness.store.reads.problems import problem_named, select_problems
from toolwitness.store.reads.statuses import status_changes
from toolwitness.store.writes.erasures import erase
from toolwitness.store.writes.reviews import add_reviews
from toolwitness.store.writes.statuses import set_status

NOW = wall_clock()
FIX = NOW - 10 * HOUR


def status_of(database, problem=BROKEN):
    """Of the list and of the view, which must agree."""
    [listed] = select_problems(database, FindingFilter(problems=[problem]))
    assert list(database.rows("SELECT status FROM problems WHERE id = %(id)s", {"id": problem})) == [(listed.status,)]
    return listed.status


def test_the_list_and_the_view_count_what_a_problem_touched(database):
    calls = [(50, "1.0", "u1"), (49, "1.1", "u1"), (2, "1.2", "u2")]
    store_events(database, [broken_call(f"c{h}", NOW - h * HOUR, release=r, user=u) for h, r, u in calls])
    blocks = list(select_findings(database, FindingFilter(problems=[BROKEN])))
    add_reviews(database, blocks, reviewer="a", decision="correct", note="", now=NOW)
    add_reviews(database, blocks[:1], reviewer="a", decision="incorrect", note="", now=NOW + 1)
    problems = select_problems(database, FindingFilter())
    first = problems[0]
    assert (first.id, first.findings, first.conversations, first.users) == (BROKEN, 3, 3, 2)
    assert (first.first_release, first.last_release, first.correct, first.incorrect) == ("1.0", "1.2", 2, 1)
    for [line] in database.rows("SELECT formatRowNoNewline('JSONEachRow', *) FROM problems"):
        row = orjson.loads(line)
        [listed] = [problem.to_json() for problem in problems if problem.id == row["id"]]
        assert row["last_seen"].startswith(f"{to_datetime(NOW - 2 * HOUR):%Y-%m-%d %H:%M:%S}")
        same = row.keys() - {"first_seen", "last_seen"}
        assert {name: row[name] or None for name in same} == {name: listed[name] or None for name in same}


def test_the_details_of_a_problem_agree_with_the_list_and_with_its_findings(database):
    store_events(database, [broken_call(f"c{h}", NOW - h * HOUR, release=f"1.{h < 10:d}") for h in range(1, 80, 4)])
    blocks = list(select_findings(database, FindingFilter(problems=[BROKEN])))
    add_reviews(database, blocks[:2], reviewer="a", decision="correct", note="", now=NOW)
    set_status(database, BROKEN, "fixed", by="a", now=FIX)
    for wanted in (FindingFilter(problems=[BROKEN]), FindingFilter(problems=[BROKEN], releases=["1.0"])):
        details, found = problem_details(database, BROKEN, wanted, examples=8), list(select_findings(database, wanted))
        assert [details.summary] == select_problems(database, wanted)
        assert details.examples == found[:8]
        assert sum(part.findings for part in details.parts) == len(found)
        assert sum(part.unreviewed for part in details.parts) == len([f for f in found if f not in blocks[:2]])
        assert (details.summary.status, details.regression.releases) == ("regressed", ["1.1"])
    assert problem_details(database, BROKEN, FindingFilter(releases=["9"]), examples=8) == (None, [], [], None)


def test_a_problem_is_described_by_its_first_cause_even_if_a_filter_leaves_that_out(database):
    store_events(database, b.events_of([REFUSED]))
    [problem] = select_problems(database, FindingFilter(checks=["response"], verdicts=["blocked"]))
    assert (problem.check, problem.reason, problem.findings) == ("pairing", "missing_result", 1)
    query = "SELECT reason, findings FROM problems WHERE id = %(id)s"
    assert list(database.rows(query, {"id": problem.id})) == [("missing_result", 2)]


def test_only_what_happens_after_the_fix_in_another_release_is_a_regression(database):
    store_events(database, [broken_call("before", FIX - HOUR, release="1.0")])
    set_status(database, BROKEN, "fixed", by="a", now=FIX)
    harmless = [
        broken_call("old release still running", FIX + HOUR, release="1.0"),
        broken_call("imported late", FIX - 2 * HOUR, release="0.9"),
        broken_call("imported late, and still running", FIX + HOUR, release="0.9"),
        broken_call("imported late, with no release", FIX - HOUR),
    ]
    store_events(database, harmless)
    assert status_of(database) == "fixed"
    store_events(database, [broken_call("back", FIX + 2 * HOUR, release="1.1")])
    assert status_of(database) == "regressed"
    assert list(database.rows("SELECT findings, releases FROM regressions")) == [(1, ["1.1"])]
    assert select_problems(database, FindingFilter(releases=["1.0"]))[0].status == "regressed"
    set_status(database, BROKEN, "fixed", by="a", now=FIX + 3 * HOUR)
    assert status_of(database) == "fixed"
    store_events(database, [broken_call("no release", FIX + 4 * HOUR)])
    assert status_of(database) == "regressed"


def test_neither_a_clock_that_runs_ahead_nor_a_file_without_times_makes_a_regression(database):
    store_events(database, [broken_call("ahead", NOW + HOUR)])
    auditor = Auditor(Store.on(database).audit, Policy())
    body = {"model": "m", "messages": [b.asks("a"), {"role": "user", "content": "Well?"}]}

    def import_as(name):
        record = read_record(orjson.dumps(body | {"conversation": name}), "old.json", wall_clock())
        return b.only(auditor.audit([record], imported=True).findings, "pairing").problem

    undated = import_as("first")
    for problem in (BROKEN, undated):
        set_status(database, problem, "fixed", by="a", now=wall_clock())
    assert import_as("second") == undated
    assert (status_of(database), status_of(database, undated)) == ("fixed", "fixed")


def test_a_muted_problem_leaves_the_backlog_until_its_mute_ends(database):
    store_events(database, [broken_call("trip", FIX)])
    backlog = "SELECT count() FROM review_backlog WHERE reason = 'invalid_arguments'"
    for hours, until, status in [(1, None, "muted"), (2, NOW - HOUR, "open"), (3, NOW + HOUR, "muted")]:
        set_status(database, BROKEN, "muted", by="a", now=FIX + hours * HOUR, until=until)
        assert (status_of(database), list(database.rows(backlog))) == (status, [(int(status == "open"),)])
    assert len(status_changes(database, BROKEN)) == 3
    with pytest.raises(UserError, match="in the future"):
        set_status(database, BROKEN, "muted", by="a", now=NOW, until=FIX)


def test_statuses_outlive_erasure_and_a_restore_without_an_agents_text(database, new_database, tmp_path):
    store_events(database, [broken_call("before", FIX - HOUR, release="harbour-1")])
    set_status(database, BROKEN, "muted", by="a", now=FIX - 1, until=NOW)
    set_status(database, BROKEN, "fixed", by="a", now=FIX, note="탭\tand\nline")
    erase(database, ["before"], by="a", now=NOW)
    kept = str(list(database.rows("SELECT * FROM stored_problem_statuses")))
    assert not any(word in kept for word in ("harbour", "planner", "ferries"))
    write_backup(database, file := BytesIO())
    (tmp_path / "backup.zip").write_bytes(file.getvalue())
    with open_backup(tmp_path / "backup.zip") as backup:
        backup.restore(restored := new_database())
    assert status_changes(restored, problem_named(restored, BROKEN[:4].upper())) == status_changes(database, BROKEN)
    store_events(restored, [broken_call("still running", FIX + HOUR, release="harbour-1")])
    assert status_of(restored) == "fixed"


def test_a_prefix_must_name_one_problem(database):
    Store.on(database)
    for problem in ("abcd0" * 3 + "0", "abcd1" * 3 + "1"):
        set_status(database, problem, "open", by="a", now=NOW)
    assert problem_named(database, "abcd1") == "abcd1" * 3 + "1"
    for name, message in [("abcd", "Several"), ("abce", "No problem"), ("abc", "four or more")]:
        with pytest.raises(NotFound, match=message):
            problem_named(database, name)
