"""Every query of the committed files, on the demo week."""

from collections import Counter
from contextlib import closing
from dataclasses import replace
from urllib.parse import parse_qsl, urlsplit

import pytest

from tests import builders as b
from tests.dashboards.grafana import PANELS, RULES, VARIABLES, Viewer, overrides
from toolwitness.alerts.rules import evaluate
from toolwitness.audit.auditor import Auditor
from toolwitness.demo import load_week, review_week, triage_week
from toolwitness.events.times import SECOND
from toolwitness.findings.finding import VERDICTS
from toolwitness.findings.policy import Policy
from toolwitness.store import Store
from toolwitness.store.engine.clients import PooledDatabase
from toolwitness.store.engine.locations import Folder
from toolwitness.store.reads.filters import FindingFilter
from toolwitness.store.reads.findings import count_findings, has_conversation, select_findings
from toolwitness.store.reads.totals import select_hours
from toolwitness.store.writes.totals import add_up
from toolwitness.web.selection import Selection

DAY = 24 * 3600
NOW = b.START + 30 * DAY
AWKWARD = ["o'brien\\", "\\' OR 1 --", "a,b", "All", "$__all", "$__timeFilter(x)", "${tool}", "<b>대화</b> 100%", "007"]


@pytest.fixture(scope="module")
def store(engine_folder):
    with closing(PooledDatabase(Folder(str(engine_folder), "dashboards"), create=True)) as database:
        yield Store.on(database)
        database.command("DROP DATABASE dashboards SYNC")


@pytest.fixture(scope="module")
def records(store):
    records = load_week(store.audit, NOW * SECOND)
    review_week(store.database, {record.conversation for record in records}, NOW * SECOND)
    triage_week(store.database, NOW * SECOND)
    add_up(store.database, select_hours(store.database)[1::2])  # so that both ways of reading an hour are in use
    return records


@pytest.fixture(scope="module")
def week(store, records):
    return Viewer(store.database, NOW - 8 * DAY, NOW + 1)


@pytest.fixture(scope="module")
def found(week):
    """The week's findings, to be counted in Python."""
    return list(select_findings(week.database, FindingFilter(since=week.start * SECOND)))


@pytest.fixture(scope="module")
def awkward(store):
    """A month before the week, the agent and tool at each place in AWKWARD have that many overflows, from 1."""
    events = [
        event
        for place, name in enumerate(AWKWARD, 1)
        for n in range(place)
        for event in b.events_of([b.call(agent=name, tool=name), b.result(agent=name, tokens=60_000)], f"{name}&?#/{n}")
    ]
    Auditor(store.audit, Policy()).audit(b.records_of(events), imported=True)
    return Viewer(store.database, b.START - 60, b.START + 60)


def kinds(answer):
    """Grafana's type for each column."""
    types = {"DateTime": "time", "String": "text", "Int": "number", "Float": "number"}
    return [next(kind for word, kind in types.items() if word in column["type"]) for column in answer["meta"]]


def verdicts(row):
    return {verdict: row[verdict] for verdict in VERDICTS}


def counted(findings):
    return {verdict: sum(finding.verdict == verdict for finding in findings) for verdict in VERDICTS}


@pytest.mark.parametrize("name", PANELS)
def test_a_panel_gets_rows_in_the_shape_that_it_needs(week, name):
    panel = PANELS[name]
    [target] = panel["targets"]
    answer = week.answer(target["rawSql"])
    rows, shape, columns = answer["data"], kinds(answer), {column["name"] for column in answer["meta"]}
    assert rows
    assert target["format"] == (0 if panel["type"] == "timeseries" else 1)
    if panel["type"] == "stat":
        assert (len(rows), set(shape)) == (1, {"number"})
    if panel["type"] == "timeseries":
        named = "displayName" in panel["fieldConfig"]["defaults"]
        assert shape == (["time", "text", "number"] if named else ["time"] + ["number"] * (len(shape) - 1))
        points = [(row["bucket"], row["series"] if named else "") for row in rows]
        assert points == sorted(set(points))
    by_name = [each["matcher"] for each in panel["fieldConfig"]["overrides"] if each["matcher"]["id"] == "byName"]
    assert {matcher["options"] for matcher in by_name} <= columns
    if shares := {f"{verdict} share" for verdict in VERDICTS} & columns:
        assert len(shares) == len(VERDICTS)
        assert all(sum(row[share] for share in shares) == pytest.approx(1) for row in rows)


@pytest.fixture(scope="module")
def narrowed(week, awkward):
    both = replace(week, start=awkward.start)
    return both.choosing(agent=["support", AWKWARD[0]], tool=["search_tickets", "(none)", AWKWARD[1]])


@pytest.mark.parametrize("name", PANELS)
def test_a_panel_follows_the_variables(week, narrowed, name):
    sql = PANELS[name]["targets"][0]["rawSql"]
    assert {row["Agent"] for row in narrowed.run(sql) if "Agent" in row} <= {"support", AWKWARD[0]}
    nobody = replace(week, values={"agent": ["x00"]}).run(sql)
    if name != "health: Conversations now":
        assert not any(value for row in nobody for value in row.values())


def test_the_variables_offer_every_name_in_the_time_range(week, found, awkward):
    for name in "agent", "tool", "release", "environment":
        offered = week.run(VARIABLES[name]["query"]["rawSql"])
        assert list(offered[0]) == ["value", "label"]
        assert {row["label"] for row in offered} == {getattr(finding, name) or "(none)" for finding in found}


@pytest.mark.parametrize("variable", ["agent", "tool"])
def test_any_name_chooses_its_own_findings_and_no_others(awkward, variable):
    for place, name in enumerate(AWKWARD, 1):
        assert awkward.choosing(**{variable: [name]}).panel("overflow: Results")[0]["blocked"] == place
    assert awkward.choosing(**{variable: AWKWARD[:3]}).panel("overflow: Results")[0]["blocked"] == 1 + 2 + 3


@pytest.mark.parametrize("typed", [AWKWARD[0], AWKWARD[1], AWKWARD])
def test_a_value_typed_into_the_address_stays_text(awkward, typed):
    assert replace(awkward, values={"agent": typed}).panel("overflow: Results")[0]["blocked"] == 0


def test_each_dimension_narrows_the_findings_and_the_views_of_them(week, found):
    user = next(each.user for each in found if each.reason == "single_result_overflow")
    for viewer, due in [
        (week.choosing(release=["2.4.0"]), [each for each in found if each.release == "2.4.0"]),
        (week.choosing(environment=["staging"]), [each for each in found if each.environment == "staging"]),
        (replace(week, values={"user": user}), [each for each in found if each.user == user]),
        (replace(week, values={"label": "synthetic=true"}), [each for each in found if "synthetic" in each.labels]),
        (replace(week, values={"user": AWKWARD[1], "label": AWKWARD[0]}), []),
    ]:
        assert verdicts(viewer.panel("overview: Findings")[0]) == counted(due)
        calls = sum(row["Calls"] for row in viewer.panel("overview: Error rate by tool"))
        assert calls == sum(each.check == "pairing" for each in due)


def test_the_demos_regression_leads_its_release(week, found):
    [regression] = week.panel("problems: Regressions")
    assert (regression["Tool"], regression["Releases"]) == ("get_invoice", "2.4.0")
    first = week.panel("problems: Problems by release")[0]
    later = [each for each in found if each.release == "2.4.0"]
    touched = {each.conversation for each in later if each.problem == regression["Problem"]}
    assert (first["Problem"], first["Release"]) == (regression["Problem"], "2.4.0")
    assert first["Conversation share"] == len(touched) / len({each.conversation for each in later})


def test_an_absent_tool_can_be_chosen(week, found):
    [row] = week.choosing(tool=["(none)"]).panel("overview: Findings")
    assert verdicts(row) == counted([finding for finding in found if not finding.tool])


@pytest.mark.parametrize("name", [name for name, panel in PANELS.items() if overrides(panel, "links")])
def test_a_link_leads_to_what_its_row_shows(week, awkward, name):
    for viewer in week, awkward:
        for row in viewer.panel(name)[:2]:
            for column, [link] in overrides(PANELS[name], "links").items():
                url = urlsplit(viewer.follow(link["url"], row))
                query = dict(parse_qsl(url.query))
                assert (url.netloc, url.fragment) == ("127.0.0.1:4318", "")
                if url.path == "/conversation":
                    assert has_conversation(viewer.database, query["name"])
                elif url.path.startswith("/problems/"):
                    assert count_findings(viewer.database, FindingFilter(problems=[url.path.rpartition("/")[2]]))
                elif url.path == "/queue":
                    listed = count_findings(viewer.database, Selection.of(query).to_filter(NOW * SECOND)).total()
                    shown = row.get("Findings", row[column])
                    assert listed == shown if isinstance(shown, int) else listed > 0
                else:
                    wanted = FindingFilter(ids=[url.path.removeprefix("/findings/")])
                    assert [each.reason for each in select_findings(viewer.database, wanted)] == [row["Reason"]]


def test_verdicts_equal_a_count_of_the_findings(week, found):
    assert verdicts(week.panel("overview: Findings")[0]) == counted(found)
    series = week.panel("overview: Findings over time")
    assert {verdict: sum(row[verdict] for row in series) for verdict in VERDICTS} == counted(found)
    for name, check in {
        "citations: Citations": "citation",
        "citations: Drafts": "publication",
        "pairing: Pairing": "pairing",
        "pairing: Repairs": "repair",
        "overflow: Results": "size",
    }.items():
        assert verdicts(week.panel(name)[0]) == counted([finding for finding in found if finding.check == check])


def test_the_time_range_applies(week, found):
    [row] = replace(week, start=NOW - DAY).panel("overview: Findings")
    assert verdicts(row) == counted([finding for finding in found if finding.time >= (NOW - DAY) * SECOND])


def test_series_beyond_ten_are_joined_and_not_lost(week, found):
    rows = week.panel("citations: Unobservable over time")
    assert len({row["series"] for row in rows}) == 11
    assert sum(row["total"] for row in rows) == counted(found)["unobservable"]


def test_generic_reductions_equal_a_count_of_the_evidence(week, found):
    due = Counter(finding.tool or "(none)" for finding in found if finding.evidence.get("generic"))
    assert {
        row["Tool"]: row["Generic"] for row in week.panel("overflow: Tools that need a reducer of their own")
    } == due


def test_review_figures_equal_a_count_of_the_decisions(week, found):
    latest = week.database.rows("SELECT finding, reviewer, decision FROM reviews ORDER BY time")
    said = {}
    for finding, reviewer, decision in latest:
        said.setdefault(finding, {})[reviewer] = decision
    sides = Counter(frozenset(each.values()) - {"unsure"} for each in said.values())
    right, wrong = sides[frozenset({"correct"})], sides[frozenset({"incorrect"})]
    [backlog] = week.panel("review: Backlog")
    assert backlog["unreviewed"] + backlog["muted"] == counted(found)["blocked"] - len(said)
    assert backlog["reviewed"] == len(said)
    [row] = week.panel("review: Outcomes")
    assert (row["correct"], row["incorrect"], row["correct share"]) == (right, wrong, right / (right + wrong))


def test_redelivery_changes_no_figure(store, week, records):
    names = ["overview: Findings", "overflow: Reductions", "review: Backlog", "health: Received"]
    before = [week.panel(name) for name in names]
    assert before[-1][0]["events"] == len({(record.conversation, record.digest) for record in records})
    again = {record.conversation for record in records[-300:]}
    Auditor(store.audit, Policy(), clock=lambda: NOW * SECOND).audit(records[-300:])
    store.audit.write_revisions(list(store.audit.revisions(again, range(NOW // 3600 - 200, NOW // 3600 + 1))))
    assert [week.panel(name) for name in names] == before


def test_a_revised_finding_leaves_its_old_verdict(store):
    moment = b.START - DAY
    viewer, auditor = Viewer(store.database, moment - 60, moment + 60), Auditor(store.audit, Policy())
    call, result = b.records_of(b.events_of([b.call(time=moment), b.result(time=moment + 1)], "revised"))
    auditor.audit([call], imported=True)
    assert verdicts(viewer.panel("pairing: Pairing")[0]) == {"blocked": 0, "unobservable": 1, "passed": 0}
    auditor.audit([result], imported=True)
    assert verdicts(viewer.panel("pairing: Pairing")[0]) == {"blocked": 0, "unobservable": 0, "passed": 1}


def test_open_waits_are_counted(store, week):
    waiting = sum(standing.deadline is not None for standing in store.audit.unfinished())
    Auditor(store.audit, Policy(), clock=lambda: b.START * SECOND).audit(b.records_of(b.events_of([b.call()], "waits")))
    [row] = week.panel("health: Conversations now")
    assert (row["waiting"], row["unjudged"]) == (waiting + 1, 0)
    assert row["overdue"] >= 1


@pytest.mark.parametrize("name", RULES)
def test_a_rule_gives_one_number_for_each_alert_of_the_built_in_evaluator(week, name):
    """At moments of the demo's incidents, and once its agents have stopped."""
    for end in NOW - 4 * 3600, NOW, NOW + 6 * 3600:
        answer = replace(week, end=end).answer(RULES[name])
        assert kinds(answer) == ["text"] * (len(answer["meta"]) - 1) + ["number"]
        assert all(row.pop("value") > 0 for row in answer["data"])
        due = [alert.labels for alert in evaluate(week.database, end * SECOND) if alert.rule == name]
        assert sorted(answer["data"], key=str) == sorted(due, key=str)


def test_the_demos_spike_and_regression_fire_in_grafana(week):
    assert [row["tool"] for row in week.run(RULES["generic_reducer_spike"])] == ["search_tickets"]
    assert [row["agent"] for row in week.run(RULES["problem_regressed"])] == ["support"]
