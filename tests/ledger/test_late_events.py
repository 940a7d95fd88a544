"""A late event undoes only the facts that are dated after it, and the findings are as if it had come on time."""

import random

import pytest

from tests import builders as b
from tests.audit import traffic
from tests.audit.stores import MemoryStore, stored_findings
from tests.history import runs
from tests.repair.histories import SPELLINGS, Writer
from toolwitness.audit.auditor import Auditor
from toolwitness.audit.offline import judge_all
from toolwitness.findings.policy import Policy
from toolwitness.ledger.ledger import Ledger


@pytest.mark.parametrize("seed", range(120))
def test_after_each_late_event_the_findings_are_those_of_the_events_so_far(seed):
    rng, store = random.Random(seed), MemoryStore()
    if seed % 2:
        events = traffic.conversation(rng, "trip", 30)
    else:
        events = b.events_of(runs.run(Writer(rng.choice(list(SPELLINGS))), rng))
    lateness = rng.choice([2, 6, 40])
    records = b.records_of(sorted(events, key=lambda event: event["time"] + rng.uniform(0, lateness)))
    auditor = Auditor(store, Policy())
    for n, record in enumerate(records, 1):
        auditor.audit([record], imported=True)
        due = sorted(judge_all(records[:n], Policy()), key=lambda finding: finding.id)
        assert stored_findings(store, ["trip"]) == due


SKEWS = {
    "one event is dated tomorrow": lambda n, event: 86_400 * (n == 0),
    "the results' clock is 3 s ahead": lambda n, event: 3 * (event["type"] == "tool.result"),
    "one event in ten is late": lambda n, event: -5 * (n % 10 == 0),
}


@pytest.mark.parametrize("skew", SKEWS.values(), ids=list(SKEWS))
def test_work_for_a_late_event_does_not_grow_with_the_conversation(skew, monkeypatch):
    events = b.events_of([step(f"c{n}", round=n) for n in range(500) for step in (b.call, b.result)])
    records = b.records_of([event | {"time": event["time"] + skew(n, event)} for n, event in enumerate(events)])
    auditor, folded, fold = Auditor(MemoryStore(), Policy()), [], Ledger.fold
    monkeypatch.setattr(Ledger, "fold", lambda self, fact, **how: folded.append(fact) or fold(self, fact, **how))
    for record in records:
        auditor.audit([record])
    assert len(folded) < 3 * len(records)
