"""Seeded runs of an agent that sends its prompt, its tools and its history with every request."""

import base64
import random
from typing import NamedTuple

import orjson

from tests.history.runs import as_span, with_marker

START = 1_780_000_000
WINDOW = 60  # rounds


class Step(NamedTuple):
    event: dict
    new_bytes: int  # that the run had not sent before


def steps(count, *, name="run", shape="growing", dialect="anthropic", image_bytes=0, broken_at=None):
    """About 3 KB are new at each step. `shape` is growing, sliding or compacted (every 100 steps)."""
    rng = random.Random(name)
    words = ["".join(rng.choices("etaoinshrdlucmfw", k=rng.randint(2, 9))) for _ in range(4000)]

    def prose(length):
        return " ".join(rng.choices(words, k=length))

    def says(role, *parts):
        if dialect == "anthropic":
            return {"role": role, "content": list(parts)}
        return {"role": role, "parts": list(map(_in_otel, parts))}

    fixed = {"model": "claude-sonnet-4-5", "system": prose(1500)}
    fixed["tools"] = [{"name": f"t{n}", "description": prose(150), "input_schema": {}} for n in range(12)]
    history = [says("user", {"type": "text", "text": prose(60)})]
    new = len(orjson.dumps([fixed if dialect == "anthropic" else 0, history]))
    for number in range(count):
        if shape == "sliding":
            history = history[:1] + history[1:][-2 * WINDOW :]
        elif shape == "compacted" and number % 100 == 99:
            history = [says("user", {"type": "text", "text": prose(400)}), *history[-6:]]
            new += len(orjson.dumps(history[0]))
        call = {"type": "tool_use", "id": f"toolu_{rng.randbytes(8).hex()}", "name": "t1", "input": {"q": prose(10)}}
        reply = says("assistant", {"type": "text", "text": prose(30)}, call)
        event = {"id": f"m{number}", "type": "model.call", "time": START + 5 * number, "conversation": name}
        messages = with_marker(history) if dialect == "anthropic" else list(history)
        yield Step(event | {"request": fixed | {"messages": messages}, "status": 200, "response": reply}, new)
        content = prose(rng.choice([20, 150, 400, 1000]))
        if image_bytes:
            data = base64.b64encode(rng.randbytes(image_bytes * 3 // 4)).decode()
            content = [{"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}}]
        result = {"type": "tool_result", "tool_use_id": call["id"], "content": content}
        history += [reply, says("user", {"type": "text", "text": "Well?"} if number == broken_at else result)]
        new = len(orjson.dumps(history[-2:]))


def lines(count, form="events", **shape):
    """Each step as the line that is sent, with its new bytes. `form` is events, spans or indexed spans."""
    for number, (event, new) in enumerate(steps(count, dialect="anthropic" if form == "events" else "otel", **shape)):
        yield orjson.dumps(event if form == "events" else as_span(event, number, indexed=form != "spans")), new


def _in_otel(part):
    if part["type"] == "tool_use":
        return {"type": "tool_call", "id": part["id"], "name": part["name"], "arguments": part["input"]}
    if part["type"] == "tool_result":
        return {"type": "tool_call_response", "id": part["tool_use_id"], "response": part["content"]}
    return {"type": "text", "content": part["text"]}
