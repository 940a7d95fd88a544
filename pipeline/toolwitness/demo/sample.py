"""A few synthetic conversations that between them show the three verdicts."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, TypeAlias

import orjson

from toolwitness.events.record import Record
from toolwitness.events.times import HOUR, SECOND, to_micros, to_rfc3339
from toolwitness.readers.records import read_record

Fields: TypeAlias = dict[str, Any]

SHOWCASE = "demo-refund"

# Fixed, so that loading the sample again changes nothing.
_START = to_micros(datetime(2026, 3, 2, 9, tzinfo=UTC))


def sample_records() -> Iterator[Record]:
    conversations = [
        ("demo-delivery", "support", _all_is_well()),
        (SHOWCASE, "support", _failed_tool_left_out_of_the_history()),
        ("demo-rebooking", "support", _arguments_cut_short()),
        ("demo-incident", "on-call", _one_result_too_large()),
        ("demo-quarter", "analyst", _round_too_large()),
        ("demo-export", "analyst", _nothing_to_go_by()),
    ]
    for hour, (conversation, agent, steps) in enumerate(conversations):
        for number, step in enumerate(steps, 1):
            time = _START + hour * HOUR + number * SECOND
            envelope = {"id": f"e{number}", "time": to_rfc3339(time), "conversation": conversation, "agent": agent}
            original = orjson.dumps(envelope | {"round": "r1", "labels": {"synthetic": True}} | step)
            yield read_record(original, f"synthetic/{conversation}:{number}", time)


def _all_is_well() -> list[Fields]:
    return [
        _call("call_track", "track_parcel", {"order": "A-1041"}),
        _result("call_track", {"status": "out for delivery"}),
    ]


def _failed_tool_left_out_of_the_history() -> list[Fields]:
    order = {"order": "A-1077"}
    calls = {"toolu_order": "get_order", "toolu_refund": "refund_order"}
    uses = [{"type": "tool_use", "id": id, "name": tool, "input": order} for id, tool in calls.items()]
    messages = [
        {"role": "user", "content": "My kettle arrived cracked. Please refund order A-1077."},
        {"role": "assistant", "content": uses},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "toolu_order", "content": "Kettle, €39"}]},
    ]
    refusal = "messages.1: tool_use ids were found without tool_result blocks immediately after: toolu_refund"
    return [
        *(_call(id, tool, order) for id, tool in calls.items()),
        _result("toolu_order", "Kettle, €39"),
        _result("toolu_refund", "The payment service timed out.", is_error=True),
        {
            "type": "model.call",
            "round": "r2",
            "provider": "anthropic",
            "request": {"model": "claude-sonnet-4-5", "max_tokens": 1024, "messages": messages},
            "status": 400,
            "response": {"type": "error", "error": {"type": "invalid_request_error", "message": refusal}},
        },
    ]


def _arguments_cut_short() -> list[Fields]:
    return [
        _call("call_move", "move_booking", '{"booking": "B-220", "date": "2026-03-'),
        _result("call_move", "Booking B-220 moved to 2026-03-01."),
    ]


def _one_result_too_large() -> list[Fields]:
    log = "".join(f"09:{n // 60 % 60:02}:{n % 60:02} checkout-{n % 7} upstream timed out\n" for n in range(6000))
    return [_call("call_logs", "search_logs", {"query": "*"}), _result("call_logs", log, tokens=84_000)]


def _round_too_large() -> list[Fields]:
    tokens = {"north": 21_000, "south": 18_000, "west": 16_500}
    return [
        *(_call(f"call_{region}", "list_sales", {"region": region}) for region in tokens),
        *(_result(f"call_{region}", _sales(count // 7), tokens=count) for region, count in tokens.items()),
    ]


def _nothing_to_go_by() -> list[Fields]:
    return [
        _call("call_rows", "list_sales", {"region": "all"}),
        _result("call_rows", _sales(5000), count_error="The token counter did not answer."),
        _call("call_mail", "send_report", {"to": "finance"}) | {"round": "r2"},
    ]


def _sales(rows: int) -> str:
    return "".join(f"S-{n:05},{n * 37 % 900 + 20}.00\n" for n in range(rows))


def _call(call_id: str, tool: str, arguments: object) -> Fields:
    return {"type": "tool.call", "call_id": call_id, "tool": tool, "arguments": arguments}


def _result(call_id: str, content: object, **fields: object) -> Fields:
    return {"type": "tool.result", "call_id": call_id, "content": content, **fields}
