"""The definitions of tools, against each provider's rules."""

import pytest

from tests import builders as b
from toolwitness.guards import repair_history

ASK = [{"role": "user", "content": "Is the ferry on time?"}]
OBJECT = {"type": "object", "properties": {"port": {"type": "string"}}}
CLOSED = OBJECT | {"required": ["port"], "additionalProperties": False}
GEMINI = "https://generativelanguage.googleapis.com/v1beta/models/gemini-2.5-flash:generateContent"
VERTEX = "https://aiplatform.googleapis.com/v1/publishers/google/models/gemini-2.5-flash:generateContent"


def claude(*schemas, name="ferries", **settings):
    tools = [{"name": name, "input_schema": schema} for schema in schemas]
    return {"request": {"model": "claude-opus-4-1", "messages": ASK, "tools": tools, **settings}}


def gpt(schema, count=1, **fields):
    tools = [{"type": "function", "function": {"name": f"t{n}", "parameters": schema, **fields}} for n in range(count)]
    return {"request": {"model": "gpt-5", "messages": ASK, "tools": tools}}


def gemini(schema, key="parameters", url=GEMINI):
    tools = [{"functionDeclarations": [{"name": "ferries", key: schema}]}]
    return {"url": url, "request": {"contents": [{"role": "user", "parts": [{"text": "Well?"}]}], "tools": tools}}


def holding(inner):
    return {"type": "object", "properties": {"stops": inner}}


def judged(*calls):
    return b.judge(*({"type": "model.call"} | each for each in calls))


@pytest.mark.parametrize(
    ("call", "due"),
    [
        (claude(OBJECT), []),
        (claude(OBJECT | {"oneOf": []}), ["invalid_tool_schema"]),
        (claude(holding({"anyOf": [OBJECT]})), []),
        (claude(OBJECT, CLOSED), ["duplicate_tool"]),
        (claude(OBJECT, name="ferries.list"), ["invalid_tool_name"]),
        (claude(OBJECT, tool_choice={"type": "any"}, thinking={"type": "enabled"}), ["invalid_tool_choice"]),
        (claude(OBJECT, tool_choice={"type": "any"}, thinking={"type": "adaptive"}), []),
        (claude(OBJECT, tool_choice={"type": "auto"}, thinking={"type": "enabled"}), []),
        (claude(OBJECT, OBJECT) | b.replied({"type": "text", "text": "Yes."}, stop="end_turn"), []),
        (claude(OBJECT, OBJECT) | {"gateway": "litellm"}, []),
        (gpt(OBJECT, 128), []),
        (gpt(OBJECT, 129), ["too_many_tools"]),
        (gpt(holding({"anyOf": [{"type": ["string", "array"]}]})), ["invalid_tool_schema"]),
        (gpt(holding({"type": "array", "items": {}})), []),
        (gpt(CLOSED, strict=True), []),
        (gpt(CLOSED | {"required": []}, strict=True), ["invalid_tool_schema"]),
        (gpt(CLOSED | {"$defs": {"inner": OBJECT}}, strict=True), ["invalid_tool_schema"]),
        (gemini(OBJECT | {"property_ordering": ["port"], "additional_properties": None}), []),
        (gemini({"type": "object", "properties": {"additionalProperties": {"type": "string"}}}), []),
        (gemini(holding({"type": "array", "items": {"const": 1}})), ["invalid_tool_schema"]),
        (gemini(CLOSED, "parametersJsonSchema"), []),
        (gemini(CLOSED, url=VERTEX), []),
    ],
)
def test_a_definition_is_blocked_only_where_its_provider_refuses_it(call, due):
    assert [each.reason for each in judged(call) if each.check == "tools"] == due


def test_a_tool_is_one_block_which_causes_each_refusal_and_is_resolved_by_its_mending():
    broken = claude(OBJECT | {"anyOf": []}) | b.refused("tools.0.custom.input_schema: does not support anyOf")
    findings = judged(broken, broken)
    block = b.only(findings, "tools")
    assert (block.tool, block.evidence["path"], block.enforced, block.resolved) == ("ferries", "tools[0]", True, False)
    refusals = [(each.reason, each.evidence["path"], each.caused_by) for each in findings if each.check == "response"]
    assert refusals == [("refused_tools", "tools[0]", block.id)] * 2
    assert b.only(findings, "history").reason == "replayable"
    assert b.only(judged(broken, claude(OBJECT)), "tools").resolved


def test_a_repair_drops_only_an_exact_repeat_of_a_tool():
    repaired = repair_history(claude(OBJECT, OBJECT, CLOSED)["request"])
    assert [tool["input_schema"] for tool in repaired.history["tools"]] == [OBJECT, CLOSED]
    assert [(each.reason, each.subject) for each in repaired.unmended] == [("duplicate_tool", "tools[2]")]


def test_a_call_in_a_namespace_is_held_to_that_tools_schema():
    def tool(required):
        return {"type": "function", "name": "search", "parameters": {"type": "object", "required": [required]}}

    request = {"input": ASK, "tools": [tool("q"), {"type": "namespace", "name": "crm", "tools": [tool("customer")]}]}
    output = [
        {"type": "function_call", "call_id": key, "namespace": "crm", "name": "search", "arguments": f'{{"{key}": 1}}'}
        for key in ("customer", "q")
    ]
    findings = judged({"request": request, "status": 200, "response": {"output": output}})
    assert b.reasons(findings, "arguments") == {"customer": "valid_arguments", "q": "schema_mismatch"}
