"""Synthetic logs, and reading them."""

import json
from io import BytesIO

from toolwitness.audit.offline import judge_all
from toolwitness.findings.policy import Policy
from toolwitness.readers.documents import read_stream

NOW = 1_790_000_000_000_000
TIME = "2026-03-01T09:00:00.000Z"  # one for every line, so that only their order can order them


def node(uuid, parent, kind, content, message=None, **more):
    line = {"parentUuid": parent, "sessionId": "s1", "type": kind, "uuid": uuid, "timestamp": TIME}
    return line | {"message": {"role": kind, "content": content} | (message or {})} | more


def prompt(uuid, parent, text="Go on.", **more):
    return node(uuid, parent, "user", text, **more)


def says(uuid, parent, response, **more):
    blocks = [{"type": "text", "text": "Done."}]
    return node(uuid, parent, "assistant", blocks, {"id": response, "type": "message", "model": "claude-x"}, **more)


def calls(uuid, parent, response, *ids, **more):
    line = says(uuid, parent, response, **more)
    line["message"]["content"] = [{"type": "tool_use", "id": id, "name": "Read", "input": {}} for id in ids]
    return line


def answers(uuid, parent, call, content="ok", **more):
    return node(uuid, parent, "user", [{"type": "tool_result", "tool_use_id": call, "content": content}], **more)


def fails(uuid, parent, text):
    blocks = [{"type": "text", "text": text}]
    return node(uuid, parent, "assistant", blocks, {"id": uuid, "model": "<synthetic>"}, isApiErrorMessage=True)


def rollout_line(line_type, **payload):
    return {"timestamp": TIME, "type": line_type, "payload": payload}


def head(id="r1", **more):
    return rollout_line("session_meta", id=id, **more)


def function_call(id, arguments="{}"):
    return rollout_line("response_item", type="function_call", call_id=id, name="shell", arguments=arguments)


def output(id, text="ok"):
    return rollout_line("response_item", type="function_call_output", call_id=id, output=text)


def payload(**changes):
    return {
        "id": "chatcmpl-1",
        "trace_id": "t1",
        "call_type": "acompletion",
        "status": "success",
        "startTime": 1772355600.25,
        "model": "gpt-4o",
        "custom_llm_provider": "openai",
        "messages": [{"role": "user", "content": "Hello"}],
        "response": {"choices": [{"message": {"role": "assistant", "content": "Hi"}, "finish_reason": "stop"}]},
    } | changes


def text_of(lines):
    return b"".join((line if isinstance(line, bytes) else json.dumps(line).encode()) + b"\n" for line in lines)


def read(lines):
    def refuse(error):
        raise error

    text = lines if isinstance(lines, bytes) else text_of(lines)
    return list(read_stream(BytesIO(text), "s1.jsonl", now=NOW, refuse=refuse))


def findings(lines, **policy):
    return list(judge_all(read(lines), Policy(**policy)))


def trouble(lines, **policy):
    return sorted(each.reason for each in findings(lines, **policy) if each.verdict != "passed")


def paired(lines):
    return sorted(each.subject for each in findings(lines) if each.reason == "paired")


SESSION = [
    {"type": "summary", "summary": "ExportReader", "leafUuid": "z"},
    prompt("u", None),
    calls("a", "u", "m1", "c1"),
    calls("b", "a", "m1", "c2"),
    answers("ra", "a", "c1", "naïve"),
    calls("c", "b", "m1", "c3"),
    answers("rc", "c", "c3"),
    answers("rb", "b", "c2"),
    says("d", "rb", "m2"),
]
ROLLOUT = [
    head(),
    function_call("c1"),
    rollout_line("event_msg", type="item_completed", item={"type": "function_call", "call_id": "c1"}),
    output("c1"),
    rollout_line("response_item", type="custom_tool_call", call_id="c2", name="apply_patch", input="*** Begin Patch"),
    rollout_line("response_item", type="custom_tool_call_output", call_id="c2", output="Success."),
    rollout_line("world_state"),
]
