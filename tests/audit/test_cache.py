"""Which conversations are reloaded when they do not all fit."""

import random

import pytest

from tests import builders as b
from tests.audit.stores import Clock, MemoryStore
from tests.audit.test_auditor import records
from toolwitness import memory
from toolwitness.audit import reloads
from toolwitness.audit.auditor import Auditor
from toolwitness.audit.cache import ConversationCache
from toolwitness.audit.store import Revision
from toolwitness.audit.stored_conversation import StoredConversation
from toolwitness.audit.stored_findings import StoredFindings
from toolwitness.findings.finding import Finding
from toolwitness.findings.policy import Policy
from toolwitness.ledger.conversation import WEIGHT_BYTES

FITTING = 50


@pytest.fixture(autouse=True)
def equal_weights(monkeypatch):
    monkeypatch.setattr(StoredConversation, "weight", 1)


class Agents:
    def __init__(self, cache=None):
        self.clock, self.store = Clock(), MemoryStore()
        self.start(cache)

    def start(self, cache):
        self.auditor = Auditor(self.store, Policy(), clock=self.clock, cache=cache)

    def reloads(self, names):
        """Each takes one step."""
        count = 0
        for name in names:
            self.clock.advance(1)
            step = b.call() | {"id": self.clock.now, "call_id": f"t{self.clock.now}"}
            count += self.auditor.audit(records(step, conversation=f"c{name}")).reloads
        return count


@pytest.mark.parametrize("restarted", [False, True])
@pytest.mark.parametrize("crowd", [40, 50, 55, 75, 100, 200])
def test_when_agents_take_turns_about_as_many_are_kept_as_fit(crowd, restarted):
    agents = Agents(ConversationCache(FITTING))
    agents.reloads(range(crowd))
    if restarted:
        agents.start(ConversationCache(FITTING))
    agents.reloads([*range(crowd)] * 2)
    least = max(crowd - FITTING, 0)
    assert least <= agents.reloads(range(crowd)) <= least + (0.2 * FITTING if least else 0)


def test_growing_conversations_of_unequal_weights_are_not_all_dropped_before_their_turn(monkeypatch):
    weight = property(lambda entry: 10 + int(entry.conversation.name[1:]) * 7 % 30 + entry.conversation.events)
    monkeypatch.setattr(StoredConversation, "weight", weight)
    agents = Agents(ConversationCache(2000))  # for 78 of them at first, and 58 at last
    agents.reloads(range(100))
    assert max(agents.reloads(range(100)) for _ in range(9)) < 60


def test_conversations_that_have_ended_give_way_to_those_that_are_resumed():
    agents = Agents(ConversationCache(FITTING))
    agents.reloads(range(200))
    agents.reloads([*range(40)] * 3)
    assert agents.reloads(range(40)) == 0


def test_a_pass_over_old_conversations_does_not_drop_the_active_ones():
    agents = Agents(ConversationCache(FITTING))
    agents.reloads(range(200))
    agents.reloads(range(150))
    assert agents.reloads(range(160, 200)) == 0


def test_the_auditors_of_a_process_share_one_budget_and_no_conversation(monkeypatch):
    monkeypatch.setattr(memory, "_budget", memory.budget()._replace(conversations=FITTING * WEIGHT_BYTES))
    one, other = Agents(), Agents()
    one.reloads(range(FITTING))
    assert other.reloads(range(20)) == 0
    assert one.reloads(range(20, FITTING)) == 0
    assert one.reloads([0]) == 1


def test_the_reloads_of_one_batch_do_not_all_stay_in_memory(monkeypatch):
    agents = Agents()
    agents.reloads(range(30))
    agents.start(cache := ConversationCache(5))
    monkeypatch.setattr(reloads, "AT_ONCE_BYTES", 0)
    monkeypatch.setattr(reloads, "TURN_SECONDS", 0)
    receipt = agents.auditor.audit([records(b.result(), conversation=f"c{n}")[0] for n in range(30)])
    assert (receipt.new, receipt.reloads, receipt.postponed) == (30, 30, [])
    assert len(cache.names(agents.auditor._conversations._owner)) == 5


@pytest.mark.parametrize("seed", range(5))
def test_packed_findings_are_the_same_as_a_dictionary_of_them(seed):
    rng, stored, plain = random.Random(seed), StoredFindings(), {}
    for step in range(3000):
        name, choice = f"f{rng.randrange(600)}", rng.random()
        if choice < 0.8:
            fields = dict.fromkeys(Finding.__struct_fields__) | {
                "id": name,
                "events": ("e",),
                "evidence": {"n": [step]},
            }
            finding = Finding(**fields | {"verdict": rng.choice(["passed"] * 9 + ["blocked"])})
            revision = Revision(finding, step, "policy", 0, live=True)
            assert stored.put(revision) == plain.get(name)
            plain[name] = revision
        elif choice < 0.9:
            assert stored.get(name) == plain.get(name)
        elif choice < 0.95:
            assert stored.pop(name) == plain.pop(name, None)
        else:
            stored.pack()
    assert sorted(stored, key=lambda each: each.version) == sorted(plain.values(), key=lambda each: each.version)
    assert len(stored) == len(plain)
