"""Seeded runs of an agent that sends its history again and again, in any dialect, with faults of every kind."""

import json
from copy import deepcopy

from tests import builders as b
from tests.repair.histories import generated

MARKER = {"cache_control": {"type": "ephemeral"}}
SHAPES = ("growing", "sliding", "compacted")
_ID_KEYS = ("id", "tool_use_id", "tool_call_id", "toolUseId", "call_id")
_RARE_BLOCKS = [
    {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"},
    {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}},
    {"type": "web_search_tool_result", "tool_use_id": "s", "content": []},
    {"toolCall": {"toolType": "search", "args": {}}},
    {"toolResponse": {"response": {}}},
    {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}},
    {"text": ""},
]
_ANSWERS = [
    {},
    {"status": 200},
    {"status": 200},
    b.UNPAIRED,
    b.OVERFLOW,
    b.refused("Function call is missing a thought_signature"),
    b.refused("function call turn comes immediately after a user turn"),
]


def run(writer, rng, *, rounds=8, damage=0.1):
    """Its events, without ids or times: a request or a snapshot each time the history has grown."""
    messages = _varied(writer, generated(writer, rng, rounds, damage), rng, damage)
    shape, window, usual = rng.choice(SHAPES), rng.randint(3, 9), rng.choice(_ANSWERS)
    sent, partial, steps, end = rng.random() < 0.8, rng.random() < 0.1, [], 0
    while end < len(messages):
        end += rng.randint(1, 4)
        history = messages[:end]
        if shape == "sliding":
            history = history[:1] + history[1:][-window:]
        elif shape == "compacted" and end > len(messages) // 2:
            history = [writer.says("user", "So far…"), *history[len(messages) // 3 :]]
        step = writer.event(with_marker(history), sent=sent != (rng.random() < 0.1))
        if "request" in step:
            step["request"]["model"] = "gemini-3-pro" if writer.dialect == "gemini" else "m"
            step |= usual if rng.random() < 0.8 else rng.choice(_ANSWERS)
        steps.append(step | ({"partial": True} if partial else {}))
        if rng.random() < 0.3 and (ids := _values(history, _ID_KEYS)):
            report = rng.choice([b.call, b.result, b.result, b.reduction])(rng.choice(ids))
            steps.append(report | ({"tokens": rng.choice([10, 90_000])} if report["type"] == "tool.result" else {}))
    return steps


def with_marker(history):
    """The cache marker on the newest message, as coding agents put it."""
    last = deepcopy(history[-1])
    blocks = last.get("content")
    (blocks[-1] if isinstance(blocks, list) and blocks else last).update(MARKER)
    return [*history[:-1], last]


def as_span(event, number, *, indexed):
    """An OTLP export of a request in the `otel` dialect: its messages as JSON text, or as indexed attributes."""
    messages = event["request"]["messages"]
    values = {"gen_ai.operation.name": "chat", "gen_ai.conversation.id": event["conversation"]}
    if indexed:
        values["llm.invocation_parameters"] = json.dumps({"model": "m", "stop": ["longer than any message"] * 4})
        flat = [flat for message in messages for flat in _flattened(message)]
        values |= {
            f"llm.input_messages.{n}.message.{key}": value for n, each in enumerate(flat) for key, value in each.items()
        }
    else:
        values["gen_ai.input.messages"] = json.dumps(messages)
    span = {
        "traceId": f"{1:032x}",
        "spanId": f"{number + 1:016x}",
        "name": "chat",
        "startTimeUnixNano": str(int(event["time"] * 10**9)),
        "attributes": [{"key": key, "value": {"stringValue": value}} for key, value in values.items()],
    }
    return {"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}


def _flattened(message):
    own, calls = {"role": message["role"]}, 0
    for part in message["parts"]:
        if part.get("type") == "tool_call_response":
            yield {"role": "tool", "tool_call_id": part.get("id", ""), "content": part["response"]}
        elif part.get("type") == "tool_call":
            arguments = part["arguments"] if isinstance(part["arguments"], str) else json.dumps(part["arguments"])
            fields = {"id": part.get("id", ""), "function.name": part["name"], "function.arguments": arguments}
            own |= {f"tool_calls.{calls}.tool_call.{key}": value for key, value in fields.items()}
            calls += 1
        elif "content" in part and isinstance(part["content"], str):
            own["content"] = part["content"]
    if len(own) > 1:
        yield own


def _varied(writer, messages, rng, damage):
    """Adds what pairs across rounds: ids that are missing, results far from their calls, and the provider's tools."""
    if rng.random() < 0.25:
        messages = [_without_ids(each) if rng.random() < 0.6 else each for each in messages]
    for _ in messages[:]:
        place = rng.randrange(len(messages))
        if rng.random() < damage / 2:
            source = rng.randrange(len(messages))
            messages.insert(place, messages.pop(source) if rng.random() < 0.5 else messages[source])
        elif rng.random() < damage:
            messages.insert(place, writer.says("assistant", rng.choice(_RARE_BLOCKS)))
    return messages


def _without_ids(value):
    if isinstance(value, dict):
        return {
            key: _without_ids(each) for key, each in value.items() if not (key in _ID_KEYS and isinstance(each, str))
        }
    return list(map(_without_ids, value)) if isinstance(value, list) else value


def _values(value, keys):
    if isinstance(value, dict):
        own = [each for key, each in value.items() if key in keys and isinstance(each, str)]
        return own + _values(list(value.values()), keys)
    return [found for each in value for found in _values(each, keys)] if isinstance(value, list) else []
