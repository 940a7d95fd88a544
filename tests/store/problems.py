"""Problems for tests: a call with broken arguments, and a history that leads to a refusal."""

from tests import builders as b
from toolwitness.audit.auditor import Auditor
from toolwitness.events.times import to_rfc3339
from toolwitness.findings.finding import problem_id
from toolwitness.findings.policy import Policy
from toolwitness.store import Store

BROKEN = problem_id("arguments", "invalid_arguments", "planner", "ferries", None)


def store_events(database, events, **auditor):
    Auditor(Store.on(database).audit, Policy(), **auditor).audit(b.records_of(events), imported=True)


def broken_call(conversation, time, **labels):
    [event] = b.events_of([b.call(arguments=b.CUT_ARGUMENTS, labels=labels)], conversation)
    return event | {"time": to_rfc3339(time)}
