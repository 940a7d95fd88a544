"""What only several requests together show: loops, a cache that is never read, and a count that falls."""

import pytest

from tests import builders as b


def played(ports, answers, *, as_events):
    steps, history = [], [b.QUESTION]
    for n, (port, answer) in enumerate(zip(ports, answers, strict=True)):
        steps += b.call(f"c{n}", round=n, arguments={"port": port}), b.result(f"c{n}", round=n, content=answer)
        history += b.asks(f"c{n}", port=port), b.tells(f"c{n}", content=answer)
    findings = b.judge(*(steps if as_events else [b.request(*history)]))
    return [each.evidence["rounds"] for each in findings if each.reason == "repeated_call"]


@pytest.mark.parametrize("as_events", [False, True])
@pytest.mark.parametrize("cycle", ["a", "ab", "aab", "abcd"])
def test_a_cycle_is_one_loop_from_its_fifth_turn_until_it_returns_something_new(cycle, as_events):
    assert played((cycle * 5)[:-1], (cycle * 5)[:-1], as_events=as_events) == []
    assert played(cycle * 21, cycle * 21, as_events=as_events) == [21 * len(cycle)]
    assert played(f"{cycle * 6}xa", f"{cycle * 6}xz", as_events=as_events) == []


def cached(prompts, *, read=0, apart=1, questions=None):
    steps, history = [], []
    for n, prompt in enumerate(prompts):
        history = [
            *([] if questions else history),
            {"role": "user", "content": questions[n] if questions else f"And {n}?"},
        ]
        step = b.request(*history, **b.replied({"type": "text", "text": "At nine."}), time=b.START + n * apart)
        step["request"]["system"] = prompt
        step["response"]["usage"] = {
            "input_tokens": 9,
            "cache_creation_input_tokens": 2000,
            "cache_read_input_tokens": read,
        }
        steps.append(step)
    return b.judge(*steps)


CLOCKS = [f"{'Know the timetable. ' * 100}It is 09:0{n}." for n in range(4)]


def test_a_prompt_that_keeps_changing_breaks_the_cache_and_is_charged_for_it():
    findings = cached(CLOCKS)
    block = b.only(findings, "execution")
    assert (block.reason, block.evidence["tokens"], block.evidence["requests"]) == ("cache_broken", 6000, 4)
    assert ("09:01" in block.evidence["before"], "09:02" in block.evidence["after"]) == (True, True)
    assert [each.evidence.get("spent_on") for each in findings if each.check == "response"].count({block.id: 2000}) == 3
    assert b.only(cached(CLOCKS, questions="abcd"), "execution").reason == "cache_broken"


@pytest.mark.parametrize(
    ("prompts", "terms"),
    [
        (CLOCKS[:2], {}),
        (CLOCKS, {"read": 500}),
        (CLOCKS, {"apart": 400}),
        (CLOCKS[:1] * 4, {}),
        (CLOCKS[:1] * 4, {"questions": "abcd"}),
        ([letter * 2000 for letter in "abcd"], {"questions": "abcd"}),
    ],
)
def test_a_cache_that_is_cold_for_another_reason_is_not_broken(prompts, terms):
    assert b.reasons(cached(prompts, **terms), "execution") == {}


THOUGHT = {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm.", "signature": "s"}]}


@pytest.mark.parametrize(
    ("first", "second", "tokens", "reason"),
    [
        ([], [b.asks("a"), b.tells("a")], 2000, "input_truncated"),
        ([], [b.asks("a"), b.tells("a")], 3900, "completed"),
        ([b.asks("a"), b.tells("a")], [b.asks("b"), b.tells("b")], 2000, "completed"),
        ([], [THOUGHT, b.QUESTION], 2000, "completed"),
    ],
)
def test_a_count_may_fall_only_if_the_history_lost_something(first, second, tokens, reason):
    said = {"type": "text", "text": "At nine."}
    before = b.request(b.QUESTION, *first, **b.replied(said, input_tokens=4000))
    after = b.request(b.QUESTION, *second, **b.replied(said, input_tokens=tokens))
    assert b.reasons(b.judge(before, after), "response")["e1"] == reason


@pytest.mark.parametrize(
    ("first", "reason"),
    [({}, "input_truncated"), ({"model": "another"}, "completed"), ({"citations": ["the web"]}, "completed")],
)
def test_a_count_may_fall_when_a_router_or_a_search_made_the_first(first, reason):
    said = {"role": "assistant", "content": "At nine."}

    def step(messages, tokens, **more):
        response = {"model": "one", "choices": [{"message": said}], "usage": {"prompt_tokens": tokens}} | more
        return {"type": "model.call", "request": {"model": "auto", "messages": messages}, "response": response}

    findings = b.judge(step([b.QUESTION], 4000, **first), step([b.QUESTION, said, b.QUESTION], 2000))
    assert b.reasons(findings, "response")["e1"] == reason
