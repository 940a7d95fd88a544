"""Reading only what is new must give just what reading each history whole gives."""

import json
import random
from collections import Counter
from uuid import uuid4

import orjson
import pytest

from tests import builders as b
from tests.history import runs
from tests.repair.histories import SPELLINGS, Writer, generated
from toolwitness.audit.offline import judge_all
from toolwitness.dialects import DIALECTS
from toolwitness.findings.policy import Policy
from toolwitness.history.incremental import summariser as incremental
from toolwitness.history.incremental.summariser import Summariser
from toolwitness.history.reading import raw_messages as pieces
from toolwitness.history.reading.exchange import read_exchange
from toolwitness.history.rules.pairing import pair_history
from toolwitness.history.rules.violations import find_violations
from toolwitness.readers import records
from toolwitness.readers.otlp.messages import MessageConverter
from toolwitness.repair import mend
from toolwitness.repair.excerpts import ExcerptMender

every_spelling = pytest.mark.parametrize("writer", list(map(Writer, SPELLINGS)), ids=list(SPELLINGS))


@pytest.fixture(autouse=True)
def _cut_even_small_events(monkeypatch):
    monkeypatch.setattr(pieces, "SMALLEST_CUT", 0)
    monkeypatch.setattr(records, "SMALLEST_CUT", 0)


def histories(writer, seed):
    rng = random.Random(seed)
    steps = runs.run(writer, rng, damage=rng.choice([0.02, 0.1, 0.25]))
    events = [record.events[0] for record in b.records_of(b.events_of(steps))]
    return [event for event in events if event.type in ("model.call", "history.snapshot")]


@every_spelling
def test_pairs_and_violations_are_those_of_the_whole_history(writer):
    for seed in range(25):
        reader = Summariser()
        for event in histories(writer, seed):
            whole, summary = read_exchange(event), reader.summarise(reader.read(event))
            got = [
                (p.has_id and p.call_id, bool(p.call), bool(p.result), p.faults, p.gap)
                for s in summary.segments
                for p in s.pairs
            ]
            due = [(p.first.id or False, bool(p.call), bool(p.results), p.faults, p.gap) for p in pair_history(whole)]
            assert got == due, seed
            assert list(summary.violations) == find_violations(whole), seed


@every_spelling
def test_mending_an_excerpt_gives_the_repair_of_the_whole_history(writer):
    def told(repair):
        return [edit[:4] for edit in repair.edits], repair.patch, repair.unmended, repair.warnings

    for seed in range(8):
        reader, mender = Summariser(), ExcerptMender()
        for event in histories(writer, seed):
            exchange = reader.read(event)
            if (summary := reader.summarise(exchange)).has_block:
                assert told(mender.mend(event, exchange, summary)) == told(mend(event)), seed


def long_run(writer, shape):
    """Forty rounds of sound messages that no other test has, and a request after every third message."""
    messages = json.loads(
        json.dumps(generated(writer, random.Random(1), 40, 0)).replace("u00ab", f"n{uuid4().hex[:8]}")
    )
    for end in range(3, len(messages), 3):
        history = messages[:end]
        if shape == "sliding":
            history = history[:1] + history[1:][-30:]
        elif shape == "compacted" and end > 60:
            history = [writer.says("user", "So far…"), *history[50:]]
        yield writer.event(runs.with_marker(history))


def counted(monkeypatch, owner, name, key):
    calls, original = Counter(), getattr(owner, name)

    def counting(*arguments, **keywords):
        calls[key(*arguments)] += 1
        return original(*arguments, **keywords)

    monkeypatch.setattr(owner, name, counting)
    return calls


@every_spelling
@pytest.mark.parametrize("shape", runs.SHAPES)
def test_a_message_is_parsed_and_read_once_and_a_request_pairs_only_what_is_new(writer, shape, monkeypatch):
    events = b.events_of(list(long_run(writer, shape)))
    parsed = counted(monkeypatch, pieces, "loads", lambda text: text)
    read = counted(monkeypatch, DIALECTS[writer.dialect], "read_message", lambda message, path: orjson.dumps(message))
    paired = counted(monkeypatch, incremental, "pair_turns", lambda *_: None)
    list(judge_all(b.records_of(events), Policy()))
    assert set(read.values()) == {1}
    assert set(parsed.values()) == {1}
    assert paired.total() < 6 * len(events)


@pytest.mark.parametrize("indexed", [False, True])
@pytest.mark.parametrize("shape", runs.SHAPES)
def test_a_spans_message_is_converted_and_read_once(indexed, shape, monkeypatch):
    events = b.events_of(list(long_run(Writer("otel"), shape)))
    lines = [orjson.dumps(runs.as_span(event, n, indexed=indexed)) for n, event in enumerate(events)]
    converted = counted(monkeypatch, MessageConverter, "convert", lambda self, message: orjson.dumps(message))
    read = counted(monkeypatch, DIALECTS["otel"], "read_message", lambda message, path: orjson.dumps(message))
    list(judge_all((records.read_form(line, "span", "test:1", 0) for line in lines), Policy()))
    assert set(converted.values()) == set(read.values()) == {1}
