"""Spans and log records as OTLP's JSON, and what the audit makes of them."""

import json
from io import BytesIO

from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from toolwitness.findings.policy import Policy
from toolwitness.ledger.conversation import Conversation
from toolwitness.readers.documents import read_stream

TRACE = "0af7651916cd43dd8448eb211c80319c"
NOW = 1_800_000_000_000_000
ASK = {"role": "user", "parts": [{"type": "text", "content": "When?"}]}


def any_value(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": pairs(value)}}
    if isinstance(value, list):
        return {"arrayValue": {"values": [any_value(each) for each in value]}}
    return {{str: "stringValue", bool: "boolValue", int: "intValue", float: "doubleValue"}[type(value)]: value}


def pairs(attributes):
    return [{"key": key, "value": any_value(value)} for key, value in attributes.items() if value is not None]


def span(n, attributes, inside=None, **fields):
    ids = {"traceId": TRACE, "spanId": f"{n:016x}"} | ({"parentSpanId": f"{inside:016x}"} if inside else {})
    return ids | {"name": "span", "startTimeUnixNano": str((NOW + n) * 1000), "attributes": pairs(attributes)} | fields


def log(n, name, body=None, attributes=None, of=1):
    own = {"eventName": name, "timeUnixNano": str((NOW + n) * 1000), "attributes": pairs(attributes or {})}
    return own | {"traceId": TRACE, "spanId": f"{of:016x}"} | ({"body": any_value(body)} if body else {})


def calls(*ids, arguments=None):
    parts = [{"type": "tool_call", "id": each, "name": "ferries", "arguments": arguments or {}} for each in ids]
    return {"role": "assistant", "parts": parts}


def answer(call_id):
    return {"role": "tool", "parts": [{"type": "tool_call_response", "id": call_id, "response": "At nine."}]}


def chat(n, history=None, reply=None, more=None, **fields):
    messages = {"gen_ai.input.messages": history, "gen_ai.output.messages": reply and [reply]}
    texts = {key: json.dumps(value) for key, value in messages.items() if value}
    return span(n, {"gen_ai.operation.name": "chat"} | texts | (more or {}), **fields)


def tool(n, call_id, more=None, **fields):
    own = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "ferries", "gen_ai.tool.call.id": call_id}
    content = {"gen_ai.tool.call.arguments": "{}", "gen_ai.tool.call.result": "At nine."}
    return span(n, own | content | (more or {}), **fields)


def agent(n, name, until, more=None, operation="invoke_agent", **fields):
    own = {"gen_ai.operation.name": operation, "gen_ai.agent.name": name}
    return span(n, own | (more or {}), endTimeUnixNano=str((NOW + until) * 1000), **fields)


def failed(message):
    return {"status": {"code": 2, "message": message}}


def export(*items):
    resource = {"resource": {"attributes": pairs({"service.name": "harbour"})}}
    if items and "eventName" in items[0]:
        return {"resourceLogs": [resource | {"scopeLogs": [{"logRecords": list(items)}]}]}
    scope = items[0].get("scope", "test") if items else "test"
    spans = [{key: value for key, value in item.items() if key != "scope"} for item in items]
    return {"resourceSpans": [resource | {"scopeSpans": [{"scope": {"name": scope}, "spans": spans}]}]}


def message(document):
    """Protobuf's own parser would read the ids as base64."""
    logs = "resourceLogs" in document
    request = ParseDict(document, ExportLogsServiceRequest() if logs else ExportTraceServiceRequest())
    given = next(iter(document.values()))[0]["scopeLogs" if logs else "scopeSpans"][0]
    built = (
        request.resource_logs[0].scope_logs[0].log_records if logs else request.resource_spans[0].scope_spans[0].spans
    )
    for item, fields in zip(built, given["logRecords" if logs else "spans"], strict=True):
        item.trace_id, item.span_id = bytes.fromhex(fields["traceId"]), bytes.fromhex(fields["spanId"])
    return request


def read(*documents, refused=None):
    text = "\n".join(map(json.dumps, documents)).encode()
    return list(
        read_stream(BytesIO(text), "spans.json", now=NOW, refuse=refused.append if refused is not None else None)
    )


def audit(records):
    conversations = {}
    for record in records:
        conversations.setdefault(record.conversation, Conversation(record.conversation, Policy(), None)).add(record)
    return [finding for each in conversations.values() for _, finding in each.judge(2**62)[1] if finding]


def judge(*items):
    return audit(read(*map(export, items)))


def reasons(findings, check):
    return sorted(finding.reason for finding in findings if finding.check == check)


def blocks(findings):
    """A model call's subject is a span's random id, so it is left out."""
    return {f.reason if f.check == "response" else (f.reason, f.subject) for f in findings if f.verdict == "blocked"}
