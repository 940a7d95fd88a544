import json
import random
from copy import deepcopy

import pytest
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage

from tests.builders import NUDGE, QUESTION, asks, tells
from tests.guards.trail import Trail
from tests.repair.histories import SPELLINGS, Writer, blocks_in, generated
from toolwitness.guards import check_history, repair_history, trim_history

in_every_dialect = pytest.mark.parametrize("writer", list(map(Writer, SPELLINGS)), ids=list(SPELLINGS))


def requests(writer):
    for seed in range(30):
        rng = random.Random(seed)
        yield {writer.key: generated(writer, rng, rng.randint(1, 5), 0.2 * (seed % 3 > 0))}


def reasons(writer, request):
    checked = check_history(request, dialect=writer.dialect, provider=writer.provider)
    return {each.reason for each in checked.problems if each.verdict == "blocked"}


@in_every_dialect
def test_a_check_agrees_with_the_pipeline(writer):
    for request in requests(writer):
        blocks, found = blocks_in(writer.event(request[writer.key])), reasons(writer, request)
        assert blocks <= found
        assert bool(blocks) == bool(found)


@in_every_dialect
def test_the_pipeline_passes_every_repair_even_when_it_is_made_again(writer, tmp_path):
    trail = Trail(tmp_path)
    with trail.recording() as recorder:
        for seed, request in enumerate(requests(writer)):
            before = deepcopy(request)
            with recorder.conversation(seed):
                for _ in range(2):
                    done = repair_history(request, dialect=writer.dialect, provider=writer.provider, recorder=recorder)
            assert request == before
            assert reasons(writer, done.history) == {each.reason for each in done.unmended}
    assert {(each.verdict, each.message or "") for each in trail.findings("repair")} == {("passed", "")}


@in_every_dialect
def test_a_trimmed_history_has_no_new_block_and_fits_or_says_so(writer, tmp_path):
    trail = Trail(tmp_path)
    with trail.recording() as recorder:
        for seed, request in enumerate(requests(writer)):
            before = deepcopy(request)
            for budget in (0, 500, 1000, 2000):
                with recorder.conversation(f"{seed}-{budget}"):
                    trimmed = trim_history(request, budget, dialect=writer.dialect, recorder=recorder)
                kept = trimmed.history[writer.key]
                assert reasons(writer, trimmed.history) <= reasons(writer, request)
                size = sum(len(json.dumps(each, ensure_ascii=False, separators=(",", ":")).encode()) for each in kept)
                assert trimmed.fits == (size + len(f'{{"{writer.key}":[]}}') <= budget)
                assert kept[-1] == request[writer.key][-1]
            assert request == before
    assert {each.verdict for each in trail.findings("repair")} == {"passed"}


def test_trimming_keeps_the_system_message_and_the_task_and_counts_each_message_once():
    writer, counted = Writer("chat"), []
    opening = [{"role": "system", "content": "Be brief."}, writer.says("user", "Go.")]
    rounds = [each for n in range(500) for each in (*writer.asks([(f"c{n}", {})]), *writer.answers([(f"c{n}", "ok")]))]
    trimmed = trim_history(opening + rounds, 7, count_tokens=lambda text: counted.append(text) or 1)
    assert (trimmed.history, trimmed.tokens, len(counted)) == (opening + rounds[-4:], 6, 1002)


def test_a_broken_counter_costs_no_history():
    messages = [{"role": "user", "content": "a"}, {"role": "user", "content": "b"}]
    trimmed = trim_history(messages, 1, count_tokens=lambda text: 1 / 0)
    assert (trimmed.history, trimmed.tokens, trimmed.fits) == (messages, None, False)


def test_a_frameworks_objects_come_back_as_they_were():
    asks = AIMessage("", tool_calls=[{"id": "c1", "name": "ferries", "args": {}}])
    messages = [SystemMessage("Be brief."), HumanMessage("Go."), asks, HumanMessage("Well?")]
    history = repair_history(messages).history
    assert history.pop(3)["tool_call_id"] == "c1"
    assert history == messages
    assert trim_history(messages, 0).history == [messages[0], messages[3]]


def test_truncation_by_the_provider_is_flagged_and_reported(tmp_path):
    trail, request = Trail(tmp_path), {"model": "gpt-5", "input": "Hello", "truncation": "auto"}
    with trail.recording() as recorder:
        [problem] = check_history(request, recorder=recorder).problems
    assert (problem.verdict, problem.reason) == ("unobservable", "auto_truncation")
    assert [each.reason for each in trail.findings()] == ["auto_truncation"]
    assert repair_history(request).history == trim_history(request, 0).history == request


@pytest.mark.parametrize("history", [[asks("a"), NUDGE], [asks("a")], [asks("a", "b"), tells("b")]])
@pytest.mark.parametrize("is_error", [True, False])
def test_a_result_that_the_history_lost_is_blocked_as_missing_and_not_as_the_guards_fault(history, is_error, tmp_path):
    trail = Trail(tmp_path)
    with trail.recording() as recorder:
        recorder.tool_call("a", "ferries", {"port": "Busan"})
        lost = recorder.tool_result("a", "Closed.", is_error=is_error)
        repair_history([QUESTION, *history], recorder=recorder)
    [repair] = trail.findings("repair")
    assert (repair.verdict, lost in repair.events) == ("passed", True)
    assert [(f.reason, f.resolved) for f in trail.findings() if f.verdict != "passed"] == [("missing_result", True)]


def test_a_mended_fault_that_only_a_request_can_have_is_reported_and_resolves_the_checks(tmp_path):
    trail, request = Trail(tmp_path), {"model": "claude-opus-4-1", "messages": [QUESTION, asks("a:1"), tells("a:1")]}
    with trail.recording() as recorder:
        check_history(request, recorder=recorder)
        assert repair_history(request, recorder=recorder).edits
    blocks = [(f.reason, f.resolved) for f in trail.findings() if f.verdict != "passed"]
    assert blocks == [("invalid_call_id", True)] * 2
