import pytest

from tests.dialects.wire import (
    ASK,
    GEMINI_ASK,
    assistant,
    chat_answer,
    claude,
    gemini,
    gemini_answers,
    gemini_calls,
    gpt,
    refused,
    text,
    use,
)
from toolwitness.history.reading.exchange import read_snapshot
from toolwitness.history.rules.violations import find_violations

DELTA = {"type": "input_json_delta", "partial_json": '{"ci'}
THINKING = assistant({"type": "thinking", "thinking": "Hm."})
ROUND = (gemini_calls("x"), gemini_answers("x"))
MODEL_TEXT = {"role": "model", "parts": [{"text": "Hm."}]}
NEW = "gemini-3.1-pro"

HISTORIES = {
    "a delta, even if accepted": (claude(assistant(DELTA), status=200), [("streaming_artifact",)]),
    "a delta twice": (claude(assistant(DELTA), ASK, assistant(DELTA)), [("streaming_artifact",)]),
    "a chunk merged into text": (gpt(assistant({**text(""), "args": "{"})), [("streaming_artifact",)]),
    "an unknown type": (claude(assistant({"type": "hologram"})), []),
    "a foreign block": (gpt(THINKING), [("foreign_block",)]),
    "a foreign block, accepted": (gpt(THINKING, status=200), []),
    "a foreign block, stored": (read_snapshot([THINKING], "openai-chat"), []),
    "a foreign block, sent elsewhere": (gpt(THINKING, provider="acme"), []),
    "a foreign block, refused": (
        gpt(THINKING, provider="acme", **refused("unknown variant `thinking`, expected `text`")),
        [("foreign_block",)],
    ),
    "another block, refused": (gpt(THINKING, provider="acme", **refused("unknown variant `file`")), []),
    "a foreign call, even if accepted": (gpt(assistant(use()), provider="acme", status=200), [("foreign_block",)]),
    "a foreign result": (claude(chat_answer()), [("foreign_block",)]),
    "a call opens the history": (gemini(*ROUND), [("invalid_turn_order",)]),
    "a call follows the model's text": (gemini(GEMINI_ASK, MODEL_TEXT, *ROUND), [("invalid_turn_order",)]),
    "a call follows a call": (gemini(GEMINI_ASK, gemini_calls("y"), *ROUND), []),
    "a call follows empty user text": (gemini({"role": "user", "parts": [{"text": ""}]}, *ROUND), []),
    "an order that was accepted": (gemini(*ROUND, status=200), []),
    "an unsigned call": (gemini(GEMINI_ASK, *ROUND, model=NEW), [("missing_signature",)]),
    "an unsigned call of an earlier turn": (gemini(GEMINI_ASK, *ROUND, GEMINI_ASK, model=NEW), []),
    "an unsigned call to an older model": (gemini(GEMINI_ASK, *ROUND), []),
    "a signed first call": (gemini(GEMINI_ASK, gemini_calls("y", thoughtSignature="s"), *ROUND, model=NEW), []),
    "an unsigned call, refused": (
        gemini(GEMINI_ASK, *ROUND, model="tuned", **refused("Function call is missing a thought_signature")),
        [("missing_signature",)],
    ),
    "both of Gemini's rules": (gemini(*ROUND, model=NEW), [("invalid_turn_order", "missing_signature")]),
}


@pytest.mark.parametrize("name", HISTORIES)
def test_violations_are_found_where_they_block(name):
    exchange, expected = HISTORIES[name]
    assert [violation.reasons for violation in find_violations(exchange)] == expected


def test_an_artifact_keeps_its_digest_in_every_history_that_carries_it():
    carriers = [
        claude(assistant(DELTA)),
        gpt(ASK, assistant(text(), DELTA)),
        read_snapshot([{"type": "ai", "data": {"content": [{**DELTA, "index": 2}]}}], None),
    ]
    digests = {violation.digest for exchange in carriers for violation in find_violations(exchange)}
    (other,) = find_violations(claude(assistant({**DELTA, "partial_json": "ty"})))
    assert len(digests) == 1
    assert other.digest not in digests
