import asyncio
import random
import subprocess
import sys
from threading import Event

import pytest

from tests.guards.trail import Trail
from toolwitness.guards import Citation, agate_citations, gate_citations

either_way = pytest.mark.parametrize("gate", [gate_citations, lambda *a, **k: asyncio.run(agate_citations(*a, **k))])
SOURCES = {"act": "a  caf\u00e9 by the pier", "empty": "", "gone": None, "odd": False}


@either_way
def test_the_decision_agrees_with_the_pipeline(gate, tmp_path):
    trail, rng, decisions = Trail(tmp_path), random.Random(0), {}
    with trail.recording() as recorder:
        for seed in range(80):
            texts = rng.choices([*SOURCES, "act", "act", "raises"], k=rng.randint(0, 3))
            cited = [Citation(text, rng.choice([None, "a cafe\u0301", "an inn"])) for text in texts]
            with recorder.conversation(seed):
                decisions[str(seed)] = gate("draft", cited, SOURCES.__getitem__, recorder=recorder)
    assert {each.decision for each in decisions.values()} == {"publish", "hold", "stop"}
    expected = {"published": "publish", "held": "hold", "stopped_by_gate": "stop"}
    judged = {each.conversation: expected[each.reason] for each in trail.findings("publication")}
    assert judged == {name: gated.decision for name, gated in decisions.items()}
    faults = [each for each in trail.findings("citation") if each.verdict != "passed"]
    assert not any(each.resolved for each in faults)
    found = {(name, each.reason) for name, gated in decisions.items() for each in gated.problems}
    assert {(each.conversation, each.reason) for each in faults} == found


@either_way
def test_a_hung_look_up_holds_the_draft(gate):
    released = Event()
    gated = gate("draft", ["act"], lambda text: released.wait(60), timeout=0.01)
    released.set()
    assert (gated.decision, gated.problems[0].reason) == ("hold", "source_unreachable")


def test_an_asynchronous_look_up_is_awaited():
    async def look_up(text):
        return SOURCES[text]

    assert asyncio.run(agate_citations("draft", ["act"], look_up)).decision == "publish"


def test_a_hung_look_up_does_not_hold_up_the_exit_and_nothing_heavy_is_loaded():
    program = (
        "import sys, threading; from toolwitness.guards import gate_citations;"
        "gate_citations('d', ['c'], lambda text: threading.Event().wait(), timeout=0.01);"
        "assert not {'faust', 'chdb'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", program], check=True, timeout=60)
