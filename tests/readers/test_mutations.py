"""Damaged input of every form and dialect, from its bytes to the store and back.

For a long run, set TOOLWITNESS_TEST_MUTATIONS to the number of inputs for each reader.
"""

import copy
import json
import os
import random
from contextlib import suppress
from io import BytesIO
from pathlib import Path

import orjson
import pytest
import yaml

from tests.audit.stores import stored_findings
from tests.audit.traffic import conversation
from tests.dialects import wire
from tests.dialects.test_odd_shapes import ODD, places
from tests.readers.logs import writing
from tests.readers.otlp import spans
from tests.readers.samples import NOW, event
from toolwitness.audit.auditor import Auditor
from toolwitness.audit.offline import judge_all
from toolwitness.findings.policy import Policy
from toolwitness.readers.configs import ConfigReader
from toolwitness.readers.documents import read_stream
from toolwitness.readers.errors import InputError
from toolwitness.readers.otlp import protobuf
from toolwitness.readers.otlp.exports import ExportError
from toolwitness.readers.otlp.records import ExportReader
from toolwitness.store import Store

INPUTS = int(os.environ.get("TOOLWITNESS_TEST_MUTATIONS", "150"))
LONG = "n" * 40_000
DEEP = "[" * 300 + "]" * 300
EXTREME = [2**63, 2**64, -(2**63), 1e308, float("nan"), 4_102_444_799, "\ud800", "\0", "²", "9" * 5000, DEEP, "a@b/c"]
BYTES = [b"", b"\n", b'"', b"\\", b"{", b"]", b",", b"\xff", b"\0", b"\xef\xbb\xbf", b"-", b"9" * 30, b"&a ", b"*a"]

HISTORIES = [messages for _, _, messages in wire.ROUNDS.values()]
REQUESTS = [{"model": "m", key: messages} for _, key, messages in wire.ROUNDS.values()]
STREAMS = [wire.sse(*chunks) for chunks in wire.STREAMS.values()]
ANSWERS = [{"status": 200, "response": body} for body in (*wire.BODIES.values(), *STREAMS, *wire.STREAMS.values())]
ANSWERS += [wire.refused("No tool output found"), {"error": "reset", "url": "https://example.com/v1/messages"}]
FLATTENED = {
    "openinference.span.kind": "LLM",
    "llm.input_messages.0.message.role": "assistant",
    "llm.input_messages.0.message.tool_calls.0.tool_call.id": "a",
    "gen_ai.prompt.0.role": "tool",
    "gen_ai.prompt.0.tool_call_id": "a",
    "session.id": "s",
}
EXPORTS = [
    spans.export(spans.chat(1, [spans.ASK], spans.calls("a")), spans.tool(2, "a"), spans.span(3, FLATTENED)),
    spans.export(spans.chat(4, [spans.calls("a", "b"), spans.answer("b")], more={"gen_ai.request.model": "m"})),
    spans.export(
        spans.log(1, "gen_ai.tool.message", {"id": "a", "content": "x"}),
        spans.log(2, "gen_ai.evaluation.result", attributes={"gen_ai.evaluation.name": "tone"}),
    ),
]
CONFIG = {
    "model_list": [{"model_name": "b", "litellm_params": {"model": "x/b"}, "model_info": {"access_groups": ["g"]}}],
    "router_settings": {"fallbacks": [{"a": ["b", "c"]}], "model_group_alias": {"c": "b"}, "max_fallbacks": 2},
}
NAMED = {"agent": "a", "thread": "t", "round": "r", "trace_id": "t"}
SEEDS = {
    "events": [[each | NAMED for each in conversation(random.Random(n), "c", 6)] for n in range(40)],
    "requests": [[request] for request in REQUESTS],
    "exchanges": [[{"request": request} | answer] for request in REQUESTS for answer in ANSWERS],
    "messages": [*HISTORIES, *([history] for history in HISTORIES), *([{"traj": history}] for history in HISTORIES)],
    "otlp-json": [[export] for export in EXPORTS],
    "claude-code": [[*writing.SESSION, writing.fails("f", "d", "API Error: 400 tool_use ids")]],
    "codex": [writing.ROLLOUT],
    "litellm": [[writing.payload(messages=history)] for history in HISTORIES],
}


def reshaped(rng, seed):
    """With values replaced, dropped and moved about, inside JSON text too."""
    value = json.loads(json.dumps(seed))
    for _ in range(rng.randrange(4)):
        if not (spots := list(places(value))):
            break
        (holder, key), (donor, name), dice = rng.choice(spots), rng.choice(spots), rng.random()
        if isinstance(holder[key], str) and dice < 0.6:
            try:
                holder[key] = json.dumps(reshaped(rng, [json.loads(holder[key])])[0])
            except (ValueError, IndexError, RecursionError):
                holder[key] = rng.choice([LONG, LONG, rng.choice(EXTREME), holder[key][: rng.randrange(99)]])
        elif dice < 0.7:
            holder[key] = copy.deepcopy(rng.choice([rng.choice(ODD), rng.choice(EXTREME), donor[name]]))
        elif dice < 0.85:
            del holder[key]
        elif isinstance(holder, dict):
            holder[str(name)] = copy.deepcopy(donor[name])
        else:
            holder.insert(key, copy.deepcopy(holder[key]))
    return value


def damaged(rng, data):
    for _ in range(rng.choice([0, 0, 0, 1, 3])):
        at = rng.randrange(len(data) + 1)
        data = data[:at] + rng.choice([*BYTES, rng.randbytes(1)]) + data[at + rng.choice([0, 1, 1, 20, 10**6]) :]
    return data


def read_text(rng, seeds):
    values = reshaped(rng, rng.choice(seeds))
    text = rng.choice([json.dumps(values, indent=1), *["\n".join(map(json.dumps, values))] * 3])
    stream = BytesIO(damaged(rng, text.encode()))
    return list(read_stream(stream, "f", now=NOW, refuse=lambda error: None, events_only=rng.random() < 0.5))


def read_protobuf(rng):
    body = bytearray(spans.message(rng.choice(EXPORTS)).SerializeToString())
    for _ in range(rng.randrange(4)):
        body[rng.randrange(len(body))] = rng.randrange(128)
    with suppress(ExportError):
        data = damaged(rng, bytes(body))
        return list(ExportReader().records(protobuf.items_of(data, protobuf.signal_of(data)), "otlp", NOW))
    return []


def read_config(rng):
    text = damaged(rng, yaml.safe_dump(reshaped(rng, CONFIG)).encode())
    with suppress(InputError):
        return [ConfigReader(["g", "x/*"]).read(BytesIO(text), "c.yaml", Path("absent"), NOW)]
    return []


READERS = {name: lambda rng, seeds=seeds: read_text(rng, seeds) for name, seeds in SEEDS.items()}
READERS |= {"otlp-protobuf": read_protobuf, "config": read_config}


def by_id(findings):
    return {finding.id: orjson.loads(orjson.dumps(finding.to_json())) for finding in findings}


def survive(read, store, seeds):
    """Each input is judged alone. Then all go into the store, which must give the same findings when read again."""
    everything = []
    for seed in seeds:
        records = read(random.Random(seed))
        for finding in judge_all(records, Policy()):
            assert finding.reason != "check_failed", (seed, finding.message)
            text = orjson.dumps(finding.to_json()).decode()
            assert len(text) < len(LONG), f"{seed}: {text.replace(LONG, 'LONG')}"
        everything += records
    found = by_id(Auditor(store.audit, Policy()).audit(everything, imported=True).findings)
    names = {record.conversation for record in everything}
    assert len(found) > 3
    assert not [finding for finding in found.values() if finding["reason"] == "check_failed"]
    assert by_id(stored_findings(store.audit, names)) == found
    assert by_id(judge_all(store.audit.records(names), Policy())) == found


@pytest.mark.parametrize("name", READERS)
def test_damaged_input_is_judged_stored_and_revived_alike(name, database):
    survive(READERS[name], Store.on(database), range(INPUTS))


def test_long_names_still_pair_and_stay_apart():
    asked = [event(n, type="tool.call", call_id=LONG + n, tool=LONG, agent=LONG, arguments={}) for n in "12"]
    text = json.dumps([*asked, event("3", call_id=LONG + "2", agent=LONG, content="ok")]).encode()
    findings = judge_all(read_stream(BytesIO(text), "f", now=NOW, refuse=pytest.fail), Policy())
    pairings = [each for each in findings if each.check == "pairing"]
    assert len({each.subject for each in pairings}) == 2
    assert [sorted(each.events) for each in pairings if each.reason == "paired"] == [["2", "3"]]
