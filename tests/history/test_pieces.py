"""An event that is cut at its messages must read exactly as if it had been parsed whole."""

import json

import pytest
from msgspec.structs import replace

from tests import builders as b
from toolwitness.events.record import MAX_DEPTH
from toolwitness.history.reading.raw_messages import MessageList
from toolwitness.readers import records

LONG = {"role": "user", "content": "tide " * 1000}
[EVENT] = b.events_of([b.request(LONG, b.asks("a"), b.tells("a", content="CONTENT"))])
TEXT = json.dumps(EVENT)


def nested(levels):
    return "[" * levels + "]" * levels


def both_ways(text, monkeypatch):
    original = text if isinstance(text, bytes) else text.encode()
    cut = records.read_record(original, "test:1", 0)
    with monkeypatch.context() as patch:
        patch.setattr(records, "cut", lambda text: None)
        assert replace(cut, layout=None) == records.read_record(original, "test:1", 0)
    return cut


CUT = {
    "compact": json.dumps(EVENT, separators=",:"),
    "indented": json.dumps(EVENT, indent=2),
    "sorted": json.dumps(EVENT, sort_keys=True),
    "half an emoji": TEXT.replace("CONTENT", "\\ud83d"),
    "an infinity": TEXT.replace('"CONTENT"', "-Infinity"),
    "as deep as may be": TEXT.replace('"CONTENT"', nested(MAX_DEPTH - 6)),
}
NOT_CUT = {
    "spaced unevenly": TEXT.replace('}, {"role": "assistant"', '},{"role": "assistant"'),
    "the messages stand in a label too": json.dumps({"labels": {"copy": EVENT["request"]["messages"]}} | EVENT),
}
UNREADABLE = {
    "too deep": TEXT.replace('"CONTENT"', nested(MAX_DEPTH - 5)),
    "not UTF-8": TEXT.encode().replace(b"CONTENT", b"\xff"),
    "cut off": TEXT[:-30],
    "too many parts": TEXT.replace('"CONTENT"', f"[{'[],' * 500_000}[]]"),
}


@pytest.mark.parametrize("text", CUT.values(), ids=list(CUT))
def test_any_serialisers_text_is_cut(text, monkeypatch):
    assert isinstance(both_ways(text, monkeypatch).events[0].request["messages"], MessageList)


@pytest.mark.parametrize("text", NOT_CUT.values(), ids=list(NOT_CUT))
def test_what_cannot_be_cut_is_parsed_whole(text, monkeypatch):
    assert both_ways(text, monkeypatch).events[0].request == EVENT["request"]


@pytest.mark.parametrize("text", UNREADABLE.values(), ids=list(UNREADABLE))
def test_a_faulty_message_makes_its_event_unreadable_each_time(text, monkeypatch):
    assert [both_ways(text, monkeypatch).error.reason for _ in range(2)] == ["unreadable_event"] * 2


def test_a_fingerprint_follows_the_value_and_not_its_spacing(monkeypatch):
    prints = [
        both_ways(text, monkeypatch).fingerprint for text in (CUT["compact"], CUT["sorted"], CUT["half an emoji"])
    ]
    assert prints[0] == prints[1] != prints[2]
