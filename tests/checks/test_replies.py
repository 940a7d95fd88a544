"""A reply against the tools that its own request offered."""

import pytest

from tests import builders as b

SCHEMA = {"type": "object", "properties": {"port": {"enum": ["Busan"]}}, "required": ["port"]}
TOOL = {"name": "ferries", "input_schema": SCHEMA}


def reason(check, block, *history, tools=(TOOL,), **fields):
    event = b.request(b.QUESTION, *history, **b.replied(block))
    event["request"] |= {"tools": list(tools), **fields}
    return [each.reason for each in b.judge(event) if each.check == check][-1]


def test_a_call_must_name_an_offered_tool_and_fit_its_schema():
    assert reason("arguments", b.tool_use()) == "valid_arguments"
    assert reason("arguments", b.tool_use(port="Moon")) == "schema_mismatch"
    assert reason("arguments", b.tool_use() | {"name": "trains"}) == "unknown_tool"


@pytest.mark.parametrize("tools", [[], [TOOL, {"type": "mcp_toolset"}], [TOOL | {"defer_loading": True}]])
def test_no_tool_is_unknown_where_the_record_may_not_list_them_all(tools):
    assert reason("arguments", b.tool_use() | {"name": "trains"}, tools=tools) == "valid_arguments"


def test_a_replayed_call_is_not_held_to_todays_tools():
    findings = b.judge(
        b.request() | {"request": {"messages": [b.QUESTION, b.asks("a", port="Moon"), b.tells("a")], "tools": [TOOL]}}
    )
    assert b.reasons(findings, "arguments") == {"a": "valid_arguments"}


def doubling(levels):
    refs = {f"d{n}": {"anyOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(levels)}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "$defs": refs | {f"d{levels}": False},
        "$ref": "#/$defs/d0",
    }


@pytest.mark.parametrize(
    ("schema", "due"),
    [
        ({"$ref": "http://127.0.0.1:9/schema.json"}, "schema_not_checked"),
        ({"$ref": "#"}, "schema_not_checked"),
        (doubling(3), "schema_mismatch"),
        (doubling(60), "schema_not_checked"),
        ({"properties": {"port": {"pattern": "^(a+)+$"}}}, "schema_mismatch"),
        ({"properties": {"port": {"type": "STRING"}}}, "valid_arguments"),
        ({"properties": {"port": {"type": "INTEGER"}}}, "schema_mismatch"),
        ({"properties": 7}, "schema_not_checked"),
    ],
)
def test_a_schema_fetches_nothing_and_cannot_take_long(schema, due):
    assert reason("arguments", b.tool_use(port="a" * 60 + "!"), tools=[TOOL | {"input_schema": schema}]) == due


@pytest.mark.parametrize(
    ("text", "due"),
    [
        ('<tool_call>{"name": "ferries"}</tool_call>', "call_as_text"),
        ('I will look. <invoke name="ferries"><parameter name="port">Bus', "call_as_text"),
        ('Models write\n```\n<tool_call>{"name": "ferries"}</tool_call>\n```', "completed"),
        ("Qwen wraps its calls in <tool_call> tags, which a parser reads.", "completed"),
    ],
)
def test_markup_counts_only_where_it_is_meant_as_a_call(text, due):
    assert reason("response", {"type": "text", "text": text}) == due
    assert reason("response", {"type": "text", "text": text}, tool_choice={"type": "none"}) == "completed"


def test_clearing_that_the_request_asked_for_is_no_truncation():
    steps = [b.call(), b.result(content=b.TIMETABLE, tokens=30_000)]
    event = b.request(b.QUESTION, b.asks("a"), b.tells("a", content=b.TIMETABLE), **b.replied(input_tokens=50))
    assert b.only(b.judge(*steps, event), "response").reason == "input_truncated"
    event["request"]["context_management"] = {"edits": [{"type": "clear_tool_uses_20250919"}]}
    assert b.only(b.judge(*steps, event), "response").reason == "completed"
