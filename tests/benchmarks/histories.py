"""What a conversation's length, shape and order cost, with no store: `python -m tests.benchmarks.histories`."""

import gc
import random
import time
import tracemalloc
from itertools import product

import orjson

from tests.audit.stores import MemoryStore
from tests.benchmarks import runs
from tests.benchmarks.measuring import event_lines, report
from tests.history.runs import SHAPES
from toolwitness.audit.auditor import Auditor
from toolwitness.audit.derived import NewRows
from toolwitness.audit.store import Progress
from toolwitness.audit.stored_conversation import StoredConversation
from toolwitness.events.times import LATEST
from toolwitness.findings.policy import Policy
from toolwitness.ledger.conversation import WEIGHT_BYTES, Conversation
from toolwitness.readers.records import read_form

STEPS = 40


def records(lines, form):
    return (read_form(line, "event" if form == "events" else "span", "run:1", 0) for line in lines)


def cpu_of(lines, form="events", batch=1):
    """Read and judge them as `serve` would."""
    auditor = Auditor(MemoryStore(), Policy())
    gc.collect()
    began = time.process_time()
    for start in range(0, len(lines), batch):
        auditor.audit(list(records(lines[start : start + batch], form)))
    return time.process_time() - began


def bytes_per_weight(lines, form="events"):
    """The memory that is freed with the conversation, for each unit of its weight."""
    tracemalloc.start()
    held = StoredConversation(
        Conversation("run", Policy(), None),
        Progress("run", "", 0),
    )
    held.settled_until = LATEST
    for record in records(lines, form):
        held.add(record, NewRows())
        held.revise(0, "intake")
        held.pack()
    gc.collect()
    weight, before = held.weight, tracemalloc.get_traced_memory()[0]
    del held
    gc.collect()
    after = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return (before - after) / weight


def sent(count, form="events", **shape):
    return [line for line, _ in runs.lines(count, form, **shape)]


def late(lines, by):
    """One in ten arrives up to `by` places late."""
    rng = random.Random(1)
    places = [n + rng.uniform(1, by) * (rng.random() < 0.1) for n in range(len(lines))]
    return [line for _, line in sorted(zip(places, lines, strict=True))]


def shifted(lines, seconds):
    events = map(orjson.loads, lines)
    return [orjson.dumps(event | {"time": event["time"] + seconds(n, event)}) for n, event in enumerate(events)]


def main():
    gc.disable()  # as the commands nearly do
    for shape, form in product(SHAPES, ("events", "spans", "indexed spans")):
        cpu_of(sent(5, form, name="warming"), form)
        short, long = (sent(count, form, shape=shape, name=f"{shape}{count}") for count in (STEPS, 10 * STEPS))
        few, many = (cpu_of(each, form) / sum(map(len, each)) * 1e9 for each in (short, long))
        report(f"{shape} {form}, ten times the steps, CPU a byte", many / few, 1.3, f"{many:.1f} ns a byte")
        if form != "indexed spans":
            used = bytes_per_weight(long, form)
            report(f"{shape} {form}, memory / its estimate", used / WEIGHT_BYTES, 1.1, f"{used:.0f} bytes a unit")

    orderly = cpu_of(sent(10 * STEPS, name="orderly"))
    skewed = shifted(sent(10 * STEPS, name="skewed"), lambda n, _: 12 * (n % 2))
    for what, lines in {
        "10% of requests late": late(sent(10 * STEPS, name="late"), 5),
        "every other request from a clock 12 s ahead": skewed,
        "an old broken call": sent(10 * STEPS, name="broken", broken_at=3),
    }.items():
        report(f"{what} / orderly", cpu_of(lines) / orderly, 2, f"{10 * STEPS} steps")

    # One conversation, ten events a second.
    events = shifted(event_lines(100_000, length=100_000, under_way=1), lambda n, _: n * 0.099)
    orderly = cpu_of(events, batch=100)
    for what, lines in {
        "10% of events late": late(events, 30),
        "results from a clock 3 s ahead": shifted(events, lambda _, event: 3 * (event["type"] == "tool.result")),
        "one event dated tomorrow": shifted(events, lambda n, _: 86_400 * (n == 10)),
    }.items():
        report(f"{what} / orderly", cpu_of(lines, batch=100) / orderly, 2, "100,000 calls and results")


if __name__ == "__main__":
    main()
