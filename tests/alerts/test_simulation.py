"""Thirty seeded days, with a daily cycle and traffic that triples, evaluated every minute.

Running each whole rule 43,200 times would take hours. So each rule's own judgement runs once over the figures of every
minute, counted here, and the whole rule must agree with that on real rows at chosen minutes.
"""

import numpy as np
import orjson
import pytest

from toolwitness.alerts.rules import RULES, evaluate
from toolwitness.alerts.silence import SILENCE_MINUTES
from toolwitness.alerts.spikes import BASELINE_MINUTES, WINDOWS
from toolwitness.events.times import SECOND
from toolwitness.store import Store

DAY, DAYS = 1440, 30
START = 29_000_160  # minutes since 1970, at a midnight
MINUTES = np.arange(DAYS * DAY)
RULE = {rule.name: rule for rule in RULES}
SPIKES = ("generic_reducer_spike", "unobservable_spike", "block_spike", "tool_error_spike")
# Each kind's findings a minute at the start: check, verdict, reason, tool and evidence.
KINDS = {
    "generic_reducer_spike": (2.0, "reduction", "passed", "reduced", "search", '{"generic":true}'),
    "unobservable_spike": (2.0, "citation", "unobservable", "source_unreachable", "", "{}"),
    "block_spike": (3.0, "pairing", "blocked", "missing_result", "", "{}"),
    "tool_error_spike": (2.0, "pairing", "passed", "paired", "search", '{"answer":"error"}'),
    "results": (50.0, "size", "passed", "within_cap", "search", "{}"),
    "passes": (100.0, "pairing", "passed", "paired", "search", '{"answer":"ok"}'),
}
LOAD = (1 + 2 * MINUTES / len(MINUTES)) * (1 - 0.8 * np.cos(2 * np.pi * MINUTES / DAY))
NOONS = [day * DAY + 720 + shift for day, shift in zip(range(2, DAYS, 3), range(-200, 300, 50), strict=True)]


def simulate(seed, scale=1.0, spiking=None):
    """Counts by kind and minute. Faults come in small bursts, so they vary more than independent ones would."""
    rng, counts = np.random.default_rng(seed), {}
    for kind, (rate, *_) in KINDS.items():
        mean = rate * scale * LOAD
        for noon in NOONS if kind == spiking else ():
            mean[noon : noon + 20] *= 10
        bursts = rng.poisson(mean / 1.2)
        counts[kind] = bursts + rng.binomial(bursts, 0.2)
    return counts


def trailing(counts, minutes, before=0):
    total = np.concatenate([[0], np.cumsum(counts)])
    return total[np.maximum(MINUTES + 1 - before, 0)] - total[np.maximum(MINUTES + 1 - before - minutes, 0)]


def firing_minutes(database, name, counts):
    """The judgement that the spike rules share, with each minute in the place of a tool."""
    of_the_tool = {"generic_reducer_spike": ["results"], "tool_error_spike": ["tool_error_spike", "passes"]}
    traffic = sum(counts[kind] for kind in of_the_tool.get(name, counts))
    figures = [np.stack([trailing(each, minutes) for minutes in WINDOWS], 1) for each in (counts[name], traffic)]
    figures += [trailing(each, BASELINE_MINUTES, WINDOWS[-1]) for each in (counts[name], traffic)]
    database.command("""CREATE OR REPLACE TABLE figures (tool UInt32, counts Array(UInt64), traffics Array(UInt64),
        baseline UInt64, baseline_traffic UInt64) ENGINE = Memory""")
    rows = list(zip(MINUTES.tolist(), *(each.tolist() for each in figures), strict=True))
    columns = ("tool", "counts", "traffics", "baseline", "baseline_traffic")
    database.insert("figures", columns, orjson.dumps(rows)[1:-1], "JSONCompactEachRow")
    source = "SELECT *, '' AS agent, '' AS environment, 0 AS pooled FROM figures"
    return {row[0]: row[3] for row in database.rows(RULE[SPIKES[0]].judgement.format(figures=source))}


def alarms(minutes):
    return sum(minute - 1 not in minutes for minute in minutes)


@pytest.mark.parametrize("scale", [1.0, 0.03], ids=["busy", "quiet"])
@pytest.mark.parametrize("name", SPIKES)
def test_growth_and_the_daily_cycle_give_at_most_one_false_alarm(database, name, scale):
    assert alarms(firing_minutes(database, name, simulate(1, scale))) <= 1


@pytest.mark.parametrize("name", SPIKES)
def test_a_tenfold_spike_is_caught_within_two_evaluations(database, name):
    firing = firing_minutes(database, name, simulate(2, spiking=name))
    assert [noon for noon in NOONS if not firing.keys() & {noon, noon + 1}] == []


@pytest.mark.parametrize("name", SPIKES)
def test_the_whole_rule_on_real_rows_agrees(database, name):
    counts, noon = simulate(2, spiking=name), NOONS[0]
    store_findings(database, counts, range(noon - BASELINE_MINUTES - 100, noon + 60))
    due = firing_minutes(database, name, counts)
    for minute in (noon - 1, noon, noon + 1, noon + 19, noon + 40, noon + 59):
        values = [row[len(RULE[name].labels)] for row in database.rows(RULE[name].sql(str((START + minute + 1) * 60)))]
        assert values == ([due[minute]] if minute in due else []), minute


def store_findings(database, counts, minutes):
    Store.on(database)
    database.command("CREATE TABLE counts (kind String, minute UInt32, n UInt32) ENGINE = Memory")
    rows = [(kind, START + minute, int(series[minute])) for kind, series in counts.items() for minute in minutes]
    database.insert("counts", ("kind", "minute", "n"), orjson.dumps(rows)[1:-1], "JSONCompactEachRow")
    for kind in counts:
        database.command(
            """INSERT INTO stored_findings (id, time, judged_at, agent, live, `check`, verdict, reason, tool, evidence)
            SELECT concat(kind, toString(minute), '-', toString(arrayJoin(range(n)))),
                toDateTime(minute * 60 + 30) AS moment, moment, 'planner', true, k[1], k[2], k[3], k[4], k[5]
            FROM (SELECT *, %(values)s AS k FROM counts WHERE kind = %(kind)s)""",
            {"kind": kind, "values": list(KINDS[kind][1:])},
        )


def silent_minutes(database, active):
    database.command("CREATE OR REPLACE TABLE activity (minutes Array(Int64)) ENGINE = Memory")
    database.insert("activity", ("minutes",), orjson.dumps([np.flatnonzero(active).tolist()]), "JSONCompactEachRow")
    # An agent that was active in the last 15 minutes cannot be expected to have missed 15.
    quiet = np.flatnonzero(trailing(active, 15) == 0).tolist() or [0]
    figures = f"""
        SELECT minute AS agent, '' AS environment, arrayJoin({quiet})::Int64 AS minute,
            arrayFilter(each -> each <= minute AND each > minute - {SILENCE_MINUTES},
                (SELECT minutes FROM activity)) AS active"""
    query = RULE["agent_silent"].judgement.format(figures=f"SELECT * FROM ({figures}) WHERE notEmpty(active)")
    return {row[0] for row in database.rows(f"{query} SETTINGS max_block_size = 100")}


@pytest.mark.parametrize("conversations_a_minute", [0.1, 0.5, 5])
def test_an_agent_that_sleeps_at_night_is_not_taken_for_silent(database, conversations_a_minute):
    active = np.random.default_rng(3).poisson(conversations_a_minute * LOAD) > 0
    assert alarms(silent_minutes(database, active)) <= 1


def test_office_hours_give_one_alarm_on_the_first_evening(database):
    active = np.isin(MINUTES % DAY // 60, range(9, 18)) & (MINUTES < 4 * DAY)
    assert alarms({minute for minute in silent_minutes(database, active) if minute < 4 * DAY}) == 1


def test_an_agent_that_stops_is_reported_after_a_quarter_of_an_hour_and_stays_so(database):
    passes, noon = simulate(4, 0.2)["passes"], NOONS[0]
    store_findings(database, {"passes": passes}, range(noon - SILENCE_MINUTES // 2 - 100, noon))
    for minutes, due in [(13, []), (16, ["planner"]), (600, ["planner"])]:
        firing = evaluate(database, (START + noon + minutes) * 60 * SECOND)
        assert [alert.labels["agent"] for alert in firing] == due
