"""Sound input that resembles a fault."""

import pytest

from tests import builders as b
from toolwitness.guards import check_history
from toolwitness.history.schemas.misfits import schema_misfits
from toolwitness.readers.atif import trajectory_fields

CALL = {"type": "function_call", "id": "a", "name": "ferries", "arguments": {}}
RESULT = {"type": "function_result", "call_id": "a", "result": "On time."}


@pytest.mark.parametrize(
    "steps",
    [
        [b.QUESTION, {"role": "model", "content": "Which?"}, b.NUDGE, {"role": "model", "content": [CALL]}, RESULT],
        [*[{"type": "text", "text": "Well?"}] * 3, CALL, RESULT],
    ],
)
def test_an_interaction_that_opens_with_plain_text_is_not_read_as_responses(steps):
    assert not check_history({"model": "gemini-3-flash", "input": steps}).problems


@pytest.mark.parametrize(("given", "is_sound"), [("ls -l", True), (b.CUT_ARGUMENTS, False)])
def test_a_custom_tool_of_the_ai_sdk_takes_plain_text(given, is_sound):
    names = {"toolCallId": "a", "toolName": "shell"}
    asked = {"role": "assistant", "content": [{"type": "tool-call", "input": given, **names}]}
    told = {"role": "tool", "content": [{"type": "tool-result", "output": {"type": "text", "value": ""}, **names}]}
    assert check_history([b.QUESTION, asked, told]).ok is is_sound


@pytest.mark.parametrize(
    ("schema", "fits", "breaks"),
    [
        ({"multipleOf": 0.01}, 19.99, 19.995),
        ({"type": "INTEGER", "enum": ["1", "2"]}, 1, 3),
        ({"type": 5, "items": {"type": 1}}, ["a"], [1]),
        ({"type": "ARRAY", "maxItems": "1"}, [1], [1, 2]),
        ({"items": [{"type": "string"}], "additionalItems": False}, ["a"], ["a", 1]),
        ({"dependencies": {"a": ["b"]}}, {"a": 1, "b": 1}, {"a": 1}),
        ({"uniqueItems": True}, [1, True, {"a": 1}], [{"a": 1}, {"a": 1.0}]),
        ({"patternProperties": {"^x-": {}}, "additionalProperties": False}, {"x-a": 1}, {"a": 1}),
        ({"allOf": [{"properties": {"a": {}}}], "unevaluatedProperties": False}, {"a": 1}, {"b": 1}),
        ({"pattern": r"^(?!\.)(?!.*\.\.)[\w.]+$"}, "a.b", "a..b"),
        ({"type": "string", "pattern": r"^\<a\>$"}, "<a>", 1),
        ({"type": "string", "pattern": "^[a-z&&]+$"}, "a&b", 1),
        ({"pattern": r"^[\w-]+[0-9]$"}, "a-1", "a b"),
    ],
)
def test_a_schema_is_read_as_its_author_means_it(schema, fits, breaks):
    fitting, breaking = schema_misfits([("t", {"x": fits}), ("t", {"x": breaks})], {"t": {"properties": {"x": schema}}})
    assert (fitting, breaking.reason) == (None, "schema_mismatch")


def test_a_trajectory_without_any_observation_says_nothing_about_results():
    asked = {"source": "agent", "tool_calls": [{"tool_call_id": "a", "function_name": "f", "arguments": {}}]}
    fields = trajectory_fields({"steps": [asked, {"source": "agent", "message": "Done."}]})
    assert b.only(b.judge(fields), "pairing").reason == "history_not_visible"
