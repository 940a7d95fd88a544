"""Masking changes no verdict. What was masked is judged as a store would: from the masked originals alone."""

import json
from collections import Counter
from io import BytesIO
from random import Random

import pytest

from tests import builders as b
from tests.audit import traffic
from tests.masking import samples
from toolwitness.audit import offline
from toolwitness.findings.policy import Policy
from toolwitness.history.schemas.misfits import schema_misfits
from toolwitness.readers.documents import read_stream
from toolwitness.readers.records import revive

MASKER = samples.masker()
MAKERS = samples.COVERED | {"keys as ids": samples.alone(lambda rng: "-".join(["sk", samples.noise(rng, 24)]))}
ADDRESS = "someone@example.com"


def read(events, masker=None):
    text = "\n".join(map(json.dumps, events)).encode()
    return list(read_stream(BytesIO(text), "test", now=1, refuse=pytest.fail, events_only=True, masker=masker))


def verdicts(records, **policy):
    stored = [
        revive(
            each.original, **{name: getattr(each, name) for name in ("form", "conversation", "id", "time", "source")}
        )
        for each in records
    ]
    return Counter(
        (each.check, each.verdict, each.reason, each.enforced, each.resolved, each.evidence.get("bytes"))
        for each in offline.judge_all(stored, Policy(**policy))
    )


def salted(value, swaps, key=None):
    """With values to mask in its ids and texts."""
    if isinstance(value, dict):
        return {name: salted(each, swaps, name) for name, each in value.items()}
    if isinstance(value, list):
        return [salted(each, swaps, key) for each in value]
    if isinstance(value, str) and key in ("conversation", "call_id", "id", "tool_use_id"):
        return swaps(value, ("emails", "keys as ids"))[0]
    if isinstance(value, str) and key in ("content", "text", "port"):
        return f"{value} {swaps(value, tuple(samples.COVERED))[1]}"
    return value


@pytest.mark.parametrize("seed", range(8))
def test_random_traffic_full_of_values_keeps_its_verdicts(seed):
    def swaps(text, kinds):
        rng = Random(f"{seed} {text}")
        return samples.sentence(rng, MAKERS[rng.choice(kinds)])

    rng = Random(seed)
    # Ties in the order of events are broken by id and digest, so these ids are distinct and hold nothing to mask.
    events = [salted(each, swaps) | {"id": n} for n, each in enumerate(traffic.conversation(rng, "trip", 60))]
    cap = rng.choice([10, 100, 25_000])
    masked = read(events + events[:5], MASKER)
    assert all(record.masked for record in masked)
    assert verdicts(masked, cap=cap) == verdicts(read(events), cap=cap)


def test_every_quote_from_a_passage_still_matches_it():
    passage = f"Write to {ADDRESS},\nor pay with {samples.card(Random(1), ' ')}. password=abc123456"
    for start in range(0, len(passage) - 5, 5):
        for end in range(start + 5, len(passage) + 1, 4):
            [record] = read(b.events_of([b.citation(quote=passage[start:end], source_text=passage)]), MASKER)
            assert [key[2] for key in verdicts([record]) if key[0] == "citation"] == ["verified"]
            assert b"example" not in record.original and MASKER.mask(record.original).text == record.original


def test_a_quote_with_another_address_is_still_blocked():
    events = b.events_of([b.citation(quote="to somebod@example.com", source_text=f"Write to {ADDRESS}")])
    assert [key[2] for key in verdicts(read(events, MASKER)) if key[0] == "citation"] == ["quote_mismatch"]


@pytest.mark.parametrize(
    ("value", "schema", "fits"),
    [
        (ADDRESS, {"pattern": r"^\S+@\S+\.\w+$", "format": "email", "minLength": 19, "maxLength": 19}, True),
        (ADDRESS, {"oneOf": [{"pattern": "com$"}, {"pattern": "org$"}]}, True),
        (ADDRESS, {"enum": [ADDRESS]}, True),
        (ADDRESS, {"enum": ["another@example.com"]}, False),
        (ADDRESS, {"maxLength": 18}, False),
        (ADDRESS, {"type": "integer"}, False),
        (int(samples.card(Random(1), "")), {"type": "integer", "minimum": 2 * 10**14, "multipleOf": 1}, True),
        (samples.card(Random(1), " "), {"pattern": "^[0-9 ]+$"}, True),
    ],
)
def test_masked_arguments_fit_their_schema_as_they_did(value, schema, fits):
    sent = json.dumps([{"to": value}, {"properties": {"to": schema}}]).encode()
    kept = MASKER.mask(sent).text
    assert kept != sent
    for arguments, offered in map(json.loads, (sent, kept)):
        [misfit] = schema_misfits([("send", arguments)], {"send": offered})
        assert (misfit and misfit.reason) == (None if fits else "schema_mismatch")


@pytest.mark.parametrize(("cap", "verdict"), [(50, "blocked"), (120, "unobservable"), (400, "passed")])
def test_a_tokenizer_decides_only_where_the_masked_values_could_not_have(monkeypatch, cap, verdict):
    monkeypatch.setattr(offline, "load_counter", lambda name: lambda text: len(text) // 4)
    events = b.events_of([b.call(), b.result(content="word " * 80 + f"{ADDRESS} " * 10, tokens=None)])
    assert [key[1] for key in verdicts(read(events, MASKER), cap=cap) if key[0] == "size"] == [verdict]
