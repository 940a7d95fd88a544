"""Seeded conversations in which everything goes wrong, often: few ids, skewed clocks, trimmed histories."""

from tests import builders as b
from tests.masking.samples import github_token

IDS = "abc"
MANGLED = "[object Object]"
ARTIFACT = {"type": "input_json_delta", "partial_json": '{"port"'}
CUT_BY_FRAMEWORK = "Sailings\n... [4000 characters truncated] ...\nend"


def conversation(rng, name, length):
    history = [b.QUESTION]
    steps = [rng.choice(STEPS)(rng, history) for _ in range(length)]
    events = b.events_of(steps, name)
    for n, event in enumerate(events):
        if rng.random() < 0.7:
            event["round"] = n // 5 + (rng.random() < 0.1)
        if rng.random() < 0.1:
            event["thread"] = "scout"
        if rng.random() < 0.15:
            event["time"] += rng.choice([-2, -1, 1, 3600])
        if rng.random() < 0.03:
            event["id"] = f"e{rng.randrange(length)}"
    return events


def _call(rng, history):
    arguments = rng.choice(['{"port": "Busan"}', '{"port": "Jeju"}', b.CUT_ARGUMENTS, None])
    return b.call(rng.choice(IDS), arguments=arguments)


def _result(rng, history):
    content = rng.choice(["On time.", b.TIMETABLE, CUT_BY_FRAMEWORK, None])
    tokens = rng.choice([None, 10, 30_000, 30_000, 90_000])
    return b.result(rng.choice(IDS), content=content, tokens=tokens, is_error=rng.random() < 0.2)


def _reduction(rng, history):
    reason = rng.choice(["single_result_overflow", "round_total_overflow"])
    return b.reduction(rng.choice(IDS), before=rng.choice([None, 30_000, 90_000]), reason=reason)


def _repair(rng, history):
    after = {"content": "Not run.", "is_error": rng.random() < 0.7}
    return {"type": "history.repair", "action": "add_result", "call_id": rng.choice(IDS), "after": after}


def _grow(rng, history):
    ids = rng.sample(IDS, rng.randint(1, 2))
    history.append(b.asks(*ids, port=rng.choice(["Busan", "Jeju"])))
    if rng.random() < 0.1:
        history[-1]["content"].append(ARTIFACT)
    if rng.random() < 0.85:
        answered = rng.choices([ids, ids[:1], ids + ids, ["x"]], [8, 1, 1, 1])[0]
        history.append(b.tells(*answered, content=rng.choice(["On time.", MANGLED, b.TIMETABLE, CUT_BY_FRAMEWORK])))
    if rng.random() < 0.3:
        del history[: rng.randrange(len(history))]
    return list(history)


def _request(rng, history):
    reply = b.replied(
        b.tool_use(rng.choice(IDS)), stop=rng.choice(["tool_use", "max_tokens"]), input_tokens=rng.choice([50, 10**6])
    )
    answer = rng.choice([{}, reply, reply, b.UNPAIRED, b.OVERFLOW, {"status": 200, "error": "timed out", "chunks": 2}])
    route = {"gateway": rng.choice([None, "litellm"]), "partial_output": rng.choice([None, "kept", "discarded"])}
    route |= {"retry_of": f"e{rng.randrange(12)}"} if rng.random() < 0.5 else {}
    answer = answer | route
    event = b.request(*_grow(rng, history), **answer)
    if len(history) % 3 == 0:
        event["request"]["tools"] = [{"name": "ferries"}] * 2
    return event


def _snapshot(rng, history):
    return b.snapshot(*_grow(rng, history))


def _claim(rng, history):
    draft, name = rng.choice(["d1", "d2"]), rng.choice(["art. 1", "art. 2"])
    outcome = rng.choice(["verified", "verified", "not_found", "unreachable"])
    decision = rng.choice(["published", "published", "held", "stopped", "regenerated"])
    return rng.choice(
        [
            b.citation(outcome, citation=name, draft=draft),
            b.citation(outcome, citation=name, draft=draft),
            b.decision(decision, draft=draft, citations=rng.choice([None, [name]])),
            b.config(rng.choice([None, ["small"], ["*"]])),
            b.own_check(rng.choice(["blocked", "passed", "unobservable"])),
        ]
    )


def _loop(rng, history):
    history += [b.asks("a"), b.tells("a")] * rng.choice([2, 5])
    return b.snapshot(*history)


def _leak(rng, history):
    """A key that a tool returns, or that the user pastes."""
    said = f"TOKEN={github_token(rng.randrange(3))}"
    history += rng.choice([[b.asks("a"), b.tells("a", content=said)], [{"role": "user", "content": said}]])
    return b.request(*history, status=rng.choice([None, 200, 400]))


def _oddity(rng, history):
    chained = {"model": "gpt-5", "previous_response_id": "r", "input": [_OUTPUT | {"call_id": rng.choice(IDS)}]}
    return rng.choice(
        [
            {"type": "tool.whistle"},
            b.own_check("unobservable", name="toolwitness.recorder", reason="events_lost"),
            {"type": "tool.call"},
            _loop(rng, list(history)),
            {"type": "model.call", "status": 503},
            {"type": "model.call", "request": chained},
        ]
    )


_OUTPUT = {"type": "function_call_output", "output": "On time."}

STEPS = (
    [_call] * 4 + [_result] * 4 + [_request] * 3 + [_claim] * 5 + [_reduction, _reduction, _repair, _snapshot, _oddity]
) + [_leak]
