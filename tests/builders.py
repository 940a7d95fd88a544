"""Events in few words, and their findings."""

import orjson

from toolwitness.audit.offline import judge_all
from toolwitness.findings.catalogue.evidence import EVIDENCE_TYPES, evidence_keys
from toolwitness.findings.policy import Policy
from toolwitness.readers.records import read_record

START = 1_780_000_000  # Unix seconds

QUESTION = {"role": "user", "content": "Is the ferry on time?"}
NUDGE = {"role": "user", "content": "Well?"}
CUT_ARGUMENTS = '{"port": "Bus'
TIMETABLE = orjson.dumps([{"sailing": n, "remark": "calm sea, light wind " * 12} for n in range(300)]).decode()


def call(call_id="a", **fields):
    return {"type": "tool.call", "call_id": call_id, "tool": "ferries", "arguments": '{"port": "Busan"}', **fields}


def result(call_id="a", **fields):
    return {"type": "tool.result", "call_id": call_id, "content": "On time.", **fields}


def reduction(call_id="a", *, before=90_000, reason="single_result_overflow", next_action="read_file", **fields):
    notice = {"tokens": before, "cap": 50_000, "level": "preview", "reason": reason, "guidance": "Only a part."}
    return {
        "type": "tool.reduction",
        "call_id": call_id,
        "reducer": "rows",
        "generic": False,
        "level": "preview",
        "reason": reason,
        "tokens_before": before,
        "tokens_after": 500,
        "content": '[{"sailing": 0}]',
        "notice": notice | {"next_action": next_action},
        "spill": {"path": "spill/a.json"},
        "can_read_files": True,
        **fields,
    }


def citation(outcome="verified", **fields):
    return {"type": "citation.check", "citation": "Harbour Act s. 4", "draft": "d1", "outcome": outcome, **fields}


def decision(decision="published", **fields):
    return {"type": "draft.decision", "draft": "d1", "decision": decision, **fields}


def config(allowed, **fields):
    return {"type": "routing.config", "fallbacks": {"small": ["large"]}, "allowed_models": allowed, **fields}


def own_check(verdict, **fields):
    return {"type": "check.result", "name": "tone", "subject": "reply", "verdict": verdict, "reason": "own", **fields}


def parallel(*tokens, round=1):
    """Calls a, b, c… of one round, and results with these token counts."""
    names = "abcdefgh"[: len(tokens)]
    results = [result(name, round=round, content=TIMETABLE, tokens=n) for name, n in zip(names, tokens, strict=True)]
    return [call(name, round=round) for name in names] + results


def tool_use(call_id="a", port="Busan"):
    return {"type": "tool_use", "id": call_id, "name": "ferries", "input": {"port": port}}


def asks(*call_ids, port="Busan"):
    return {"role": "assistant", "content": [tool_use(call_id, port) for call_id in call_ids]}


def tells(*call_ids, content="On time."):
    blocks = [{"type": "tool_result", "tool_use_id": call_id, "content": content} for call_id in call_ids]
    return {"role": "user", "content": blocks}


def request(*messages, **fields):
    body = {"model": "claude-opus-4-1", "max_tokens": 256, "messages": list(messages)}
    return {"type": "model.call", "dialect": "anthropic", "request": body, **fields}


def snapshot(*messages, **fields):
    return {"type": "history.snapshot", "dialect": "anthropic", "messages": list(messages), **fields}


def replied(*blocks, stop=None, input_tokens=900_000):
    if blocks and stop is None:
        stop = "tool_use" if any(block.get("type") == "tool_use" for block in blocks) else "end_turn"
    usage = {"input_tokens": input_tokens}
    return {"status": 200, "response": {"role": "assistant", "content": blocks, "stop_reason": stop, "usage": usage}}


def refused(text, status=400):
    return {"status": status, "response": {"type": "error", "error": {"message": text}}}


UNPAIRED = refused("`tool_use` ids were found without `tool_result` blocks immediately after: a")
OVERFLOW = refused("prompt is too long: 310000 tokens > 200000 maximum")


def events_of(steps, conversation="trip"):
    """One second apart, with the ids e0, e1…"""
    envelope = {"conversation": conversation, "agent": "planner"}
    return [{"id": f"e{n}", "time": START + n, **envelope, **step} for n, step in enumerate(steps)]


def records_of(events):
    return [read_record(orjson.dumps(event), "test:1", START * 1_000_000) for event in events]


def judge(*steps, **policy):
    return declared(judge_all(records_of(events_of(steps)), Policy(**policy)))


def declared(findings):
    """The findings, each of which must hold only the evidence that the catalogue declares for its reason."""
    findings = list(findings)
    for finding in findings:
        for key, value in finding.evidence.items():
            assert key in evidence_keys(finding.check, finding.reason), (finding.reason, key)
            assert value is None or isinstance(value, EVIDENCE_TYPES[key]), (finding.reason, key)
    return findings


def only(findings, check):
    """The one finding of a check."""
    [finding] = [finding for finding in findings if finding.check == check]
    return finding


def reasons(findings, check):
    return {finding.subject: finding.reason for finding in findings if finding.check == check}
