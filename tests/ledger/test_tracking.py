"""Order independence holds by construction: a ledger has nothing mutable that does not note its own changes."""

import random
from types import MappingProxyType

import pytest
from msgspec import Struct

from tests.audit import traffic
from tests.builders import records_of
from toolwitness.findings.policy import Policy
from toolwitness.ledger.conversation import Conversation
from toolwitness.subjects.tracking import AppendOnly, ChangeLog, OrderedTable, Table, Tracked

# These follow from the rest. Each is made again after undoing, or is written only while subjects are judged.
CACHES = {
    "Ledger": {"_changes", "_waits", "_failed"},
    "HistoryLedger": {"_settled", "_settled_ids", "pool"},
    "Thread": {"open_blocks", "resolved_blocks", "oversize"},
    "Round": {"weight"},
    "Occurrence": {"evidence"},  # never changed
}
OURS = (
    "toolwitness.ledger.",
    "toolwitness.subjects.threads",
    "toolwitness.subjects.claims",
    "toolwitness.subjects.base",
)


def untracked_in(ledger):
    found, seen, pending = set(), set(), [("ledger", ledger)]
    while pending:
        where, value = pending.pop()
        if id(value) in seen:
            continue
        seen.add(id(value))
        kind = type(value)
        if kind in (dict, list, set):
            found.add(where)
        elif isinstance(value, Table | MappingProxyType):
            pending += ((where, each) for each in (*value, *value.values()))
        elif isinstance(value, AppendOnly | tuple):
            pending += ((where, each) for each in value)
        elif kind.__module__.startswith(OURS):
            if isinstance(value, Struct) and not (isinstance(value, Tracked) or value.__struct_config__.frozen):
                found.add(kind.__name__)
            names = set(getattr(value, "__struct_fields__", None) or vars(value)) - CACHES.get(kind.__name__, set())
            pending += ((f"{kind.__name__}.{name}", getattr(value, name)) for name in names)
    return found


def test_all_that_a_ledger_holds_is_tracked_frozen_or_a_named_cache():
    for seed in range(20):
        conversation = Conversation("one", Policy(), None)
        for record in records_of(traffic.conversation(random.Random(seed), "one", 30)):
            conversation.add(record)
        list(conversation.judge(0)[1])
        assert untracked_in(conversation._ledger) == set()
    conversation._ledger._forgotten = {}
    assert untracked_in(conversation._ledger) == {"Ledger._forgotten"}


class Counter(Tracked):
    count: int = 0


def test_undoing_restores_every_field_key_order_and_item():
    rng, log, counter, table, items = random.Random(1), ChangeLog(100), Counter(), OrderedTable(), AppendOnly()

    def step(number):
        counter.count += number
        table.pop(rng.randrange(6))
        table[rng.randrange(6)] = number
        table.setdefault(rng.randrange(6), -number)
        items.append(number)

    before = []
    for number in range(50):
        before.append((counter.count, list(table.items()), list(items)))
        log.record(step, number, undoable=True)
    while before:
        log.undo(1)
        assert (counter.count, list(table.items()), list(items)) == before.pop()


@pytest.mark.parametrize("change", [Table().clear, lambda: Table().update(a=1), lambda: AppendOnly().extend([1])])
def test_a_change_that_could_not_be_undone_is_refused(change):
    with pytest.raises(TypeError, match="undone"):
        change()
