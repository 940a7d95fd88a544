"""A store that is sent live traffic under a test's clock."""

from tests import builders as b
from tests.audit.stores import Clock
from toolwitness.alerts.rules import evaluate
from toolwitness.audit.auditor import Auditor
from toolwitness.events.times import SECOND
from toolwitness.findings.policy import Policy
from toolwitness.store import Store
from toolwitness.store.writes.statuses import set_status

ASK = {"role": "user", "content": "When is high tide?"}


def broken(tool="search"):
    return [b.call(tool=tool, arguments=b.CUT_ARGUMENTS), b.result(is_error=True)]


def failing(tool="search"):
    return [b.call(tool=tool), b.result(is_error=True)]


def sound(tool="search"):
    return [b.call(tool=tool), b.result()]


def stuck(tool="search"):
    call = {"id": "c1", "type": "function", "function": {"name": tool, "arguments": "{}"}}
    return [{"type": "model.call", "request": {"messages": [ASK, {"role": "assistant", "tool_calls": [call]}, ASK]}}]


class Install:
    def __init__(self, database):
        self.database, self.clock, self.sent = database, Clock(), 0
        self.auditor = Auditor(Store.on(database).audit, Policy(), clock=self.clock)

    def records(self, steps, times, *, age=0, agent="planner", **labels):
        names = [f"c{self.sent + n}" for n in range(times)]
        self.sent += times
        common = {"time": self.clock.now // SECOND - age, "agent": agent, "labels": labels}
        return b.records_of(event for name in names for event in b.events_of([each | common for each in steps], name))

    def send(self, steps, times, *, imported=False, **details):
        self.auditor.audit(self.records(steps, times, **details), imported=imported)

    def alerts(self, rule):
        return [alert for alert in evaluate(self.database, self.clock.now) if alert.rule == rule]

    def firing(self):
        return {alert.rule: alert for alert in evaluate(self.database, self.clock.now)}

    def mark(self, status, tool="search"):
        """Give a status to the one problem of this tool, and return its id."""
        [(problem,)] = self.database.rows("SELECT id FROM problems WHERE tool = %(tool)s", {"tool": tool})
        self.clock.advance(1)
        set_status(self.database, problem, status, by="tester", now=self.clock.now)
        self.clock.advance(1)
        return problem


def incident(install):
    """A deploy reaches four agents one after another, and breaks five tools of each. It yields after each minute."""
    agents, tools = [f"agent{n}" for n in range(4)], [f"tool{n}" for n in range(5)]
    for minute in range(6):
        records = [
            record
            for place, agent in enumerate(agents[: minute + 1])
            for tool in tools[: 2 * (minute - place) + 1]
            for record in install.records(broken(tool), 12, agent=agent, environment="production", release="2")
        ]
        install.clock.advance(60)
        install.auditor.audit(records)
        yield
