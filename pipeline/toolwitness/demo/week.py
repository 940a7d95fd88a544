"""Schedules the scenarios over the week. The content is fixed by seeds; only the times depend on the clock."""

from bisect import bisect
from collections.abc import Iterator
from itertools import accumulate
from random import Random

from toolwitness.demo import (
    drafts,
    executions,
    histories,
    overflows,
    providers,
    rarities,
    refusals,
    releases,
    repairs,
    reporting,
)
from toolwitness.demo.agents import ANALYST, CODER, LEGAL, NOVA, SUPPORT
from toolwitness.demo.chat import Chat, Scenario
from toolwitness.demo.wire import Json
from toolwitness.events.record import Record
from toolwitness.events.times import HOUR, SECOND, Micros
from toolwitness.findings.policy import Policy

MINUTE: Micros = 60 * SECOND
DAY: Micros = 24 * HOUR
WEEK: Micros = 7 * DAY

INCIDENT = "demo-403-to-400"
ROUTES = [f"demo-routes-{day}" for day in range(8)]  # the first opens the week, and the last closes it

_LONGEST = 2 * MINUTE  # the longest that any scenario but the incident takes
_TRAFFIC_BY_UTC_HOUR = (3, 3, 3, 3, 3, 4, 5, 7, 10, 12, 13, 12, 11, 12, 13, 12, 11, 9, 7, 6, 5, 4, 4, 3)
_HEALTHY = [
    Scenario(560, SUPPORT, Chat.finish),
    Scenario(140, SUPPORT.on(NOVA), Chat.finish),
    Scenario(330, ANALYST, Chat.finish),
    Scenario(230, CODER, Chat.finish),
    Scenario(300, LEGAL, drafts.publish),
]
_FAULTY = [
    scenario
    for kind in (histories, repairs, overflows, providers, drafts, reporting, refusals, executions)
    for scenario in kind.SCENARIOS
]
_STAGED = {*_HEALTHY, *repairs.SCENARIOS}  # a share of these runs in staging
_STAGING_SHARE = 0.08


def week_records(now: Micros) -> dict[bool, list[Record]]:
    """The week's records in time order, by whether their conversation is one that must use the gateway."""
    records: dict[bool, list[Record]] = {False: [], True: []}
    for name, scenario, start in _schedule(now):
        chat = Chat(name, scenario.agent, start, _dimensions(name, scenario, now - start))
        scenario.play(chat)
        records[scenario is providers.OFF_GATEWAY] += chat.records
    return {strict: sorted(each, key=lambda record: record.time) for strict, each in records.items()}


def _dimensions(name: str, scenario: Scenario, age: Micros) -> Json:
    """A conversation stays on the release that it began with."""
    random = Random(f"dimensions of {name}")
    staged = scenario in _STAGED and random.random() < _STAGING_SHARE
    return {
        "release": releases.EARLIER if age > releases.DEPLOYED_AGO else releases.LATER,
        "environment": "staging" if staged else "production",
        "user": f"tester-{random.randint(1, 3)}" if staged else f"user-{random.randint(100, 499)}",
    }


def _schedule(now: Micros) -> Iterator[tuple[str, Scenario, Micros]]:
    for day, name in enumerate(ROUTES):
        yield name, Scenario(1, CODER, providers.report_routes), min(now - WEEK + day * DAY, now - 10 * SECOND)
    yield INCIDENT, Scenario(1, SUPPORT, providers.incident), now - 6 * HOUR
    for number, scenario in enumerate(rarities.SCENARIOS):
        yield f"demo-{scenario.agent.name}-{number:04}", scenario, now - (30 + 11 * number % 130) * HOUR

    random, first, last = Random(4), now - WEEK, now - _LONGEST
    outage = now - 5 * HOUR, now - 3 * HOUR
    spans = [
        (_HEALTHY, first, last),
        # These end in time for their waits to be over.
        ([*_FAULTY, providers.OFF_GATEWAY], first, last - Policy().wait),
        (drafts.OUTAGE, *outage),
        ([overflows.SPIKE], now - 30 * MINUTE, last),
        (releases.UNTIL_FIXED, first, now - releases.FIXED_AGO - _LONGEST),
        (releases.SINCE_DEPLOY, now - releases.DEPLOYED_AGO, last - Policy().wait),
    ]
    numbers = iter(random.sample(range(1000, 10_000), 9000))
    for scenarios, since, until in spans:
        minutes = range(since, until - MINUTE + 1, MINUTE)
        traffic = list(accumulate(_TRAFFIC_BY_UTC_HOUR[minute // HOUR % 24] for minute in minutes))
        for scenario in scenarios:
            for turn in range(scenario.times):
                # Spread the runs evenly over the traffic, so that chance alone triggers no spike or silence alert.
                start = minutes[bisect(traffic, traffic[-1] * (turn + random.random()) / scenario.times)]
                start += random.randrange(60) * SECOND
                name = f"demo-{scenario.agent.name}-{next(numbers)}"
                # Nothing can be verified while the source is down.
                down = scenario.agent is LEGAL and scenarios is not drafts.OUTAGE and outage[0] <= start < outage[1]
                yield name, scenario, start - (outage[1] - outage[0]) * down
