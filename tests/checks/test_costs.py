import pytest

from tests import builders as b
from tests.readers.otlp import spans
from toolwitness.audit.auditor import Auditor
from toolwitness.findings.policy import Policy
from toolwitness.store import Store

TEXT = {"type": "text", "text": "Done."}
CHAT = {"choices": [{"message": {"role": "assistant", "content": "Hi"}, "finish_reason": "stop"}]}
ANTHROPIC = {"input_tokens": 30, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 10}
GEMINI = {"promptTokenCount": 100, "cachedContentTokenCount": 60, "candidatesTokenCount": 4, "thoughtsTokenCount": 3}
COUNTS = {"input_tokens": 100, "output_tokens": 7}
RESPONSES = {
    "anthropic": {"type": "message", "role": "assistant", "content": [TEXT], "usage": ANTHROPIC | {"output_tokens": 7}},
    "anthropic stream": [
        {"type": "message_start", "message": {"role": "assistant", "usage": ANTHROPIC | {"output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": TEXT},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 7}},
        {"type": "message_stop"},
    ],
    "chat": CHAT
    | {"usage": {"prompt_tokens": 100, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 60}}},
    "both spellings": CHAT
    | {"usage": {"prompt_tokens": 100, "completion_tokens": 7, "output_tokens": 7, "prompt_cache_hit_tokens": 60}},
    "responses": {
        "object": "response",
        "output": [],
        "usage": COUNTS | {"input_tokens_details": {"cached_tokens": 60}},
    },
    "bedrock": {
        "output": {"message": {"role": "assistant", "content": [{"text": "Hi"}]}},
        "stopReason": "end_turn",
        "usage": {"inputTokens": 40, "cacheReadInputTokens": 60, "outputTokens": 7},
    },
    "gemini": {"candidates": [{"content": {"parts": [{"text": "Hi"}]}}], "usageMetadata": GEMINI},
    "interactions": {
        "object": "interaction",
        "steps": [{"type": "model_output", "content": [TEXT]}],
        "usage": {"total_input_tokens": 100, "total_cached_tokens": 60, "total_output_tokens": 7},
    },
    "langchain": {
        "type": "ai",
        "data": {"content": "Hi", "usage_metadata": COUNTS | {"input_token_details": {"cache_read": 60}}},
    },
    "pydantic-ai": {"kind": "response", "parts": [], "usage": COUNTS | {"cache_read_tokens": 60}},
    "vercel": {
        "content": [TEXT],
        "finishReason": "stop",
        "usage": {"inputTokens": 100, "cachedInputTokens": 60, "outputTokens": 7},
    },
}


def answered(*blocks, input_tokens=100):
    fields = b.replied(*blocks or [TEXT], input_tokens=input_tokens)
    fields["response"]["usage"]["output_tokens"] = 10
    return fields


def loop(rounds, content="On time.", input_tokens=100):
    history, steps = [b.QUESTION], []
    for n in range(rounds):
        steps.append(b.request(*history, **answered(b.tool_use(f"c{n}"), input_tokens=input_tokens)))
        history += [b.asks(f"c{n}"), b.tells(f"c{n}", content=content)]
    return [*steps, b.request(*history, **answered(input_tokens=input_tokens))]


def oversize(*requests):
    history = (b.QUESTION, b.asks("a"), b.tells("a", content=b.TIMETABLE))
    return [*b.parallel(60_000), *(b.request(*history, **fields) for fields in requests)]


def costs(*steps, **policy):
    findings, spent = b.judge(*steps, **policy), {}
    reasons = {finding.id: finding.reason for finding in findings}
    for finding in findings:
        for name, tokens in finding.evidence.get("spent_on", {}).items():
            spent[reasons[name]] = spent.get(reasons[name], 0) + tokens
    return spent


def tokens_of(finding):
    return [finding.evidence.get(f"{kind}_tokens") for kind in ("input", "cached", "output")]


@pytest.mark.parametrize("name", RESPONSES)
def test_each_dialect_gives_input_cached_and_output_tokens(name):
    findings = b.judge({"type": "model.call", "status": 200, "response": RESPONSES[name]})
    assert tokens_of(b.only(findings, "response")) == [100, 60, 7]


def test_a_loop_costs_the_calls_that_follow_its_repeats():
    assert costs(*loop(7)) == {"repeated_call": 6 * 110}
    assert costs(*loop(4)) == costs(*loop(7), polling_tools=("ferries",)) == {}


def test_a_loop_in_tool_events_costs_calls_whose_history_was_not_recorded():
    steps = []
    for n in range(6):
        asked = {"type": "model.call", "round": n, **answered()}
        steps += [asked, b.call(f"c{n}", round=n), b.result(f"c{n}", round=n)]
    assert costs(*steps, {"type": "model.call", **answered()}) == {"repeated_call": 5 * 110}


def test_a_broken_call_costs_its_retry_and_nothing_if_there_is_none():
    broken = [b.call(arguments=b.CUT_ARGUMENTS, round=1), b.result(is_error=True, round=1)]
    assert costs(*broken, {"type": "model.call", **answered(b.tool_use("b"))}) == {"invalid_arguments": 110}
    assert costs(*broken, {"type": "model.call", **answered()}) == {}


def test_an_oversize_result_costs_its_tokens_in_each_accepted_request_up_to_the_providers_count():
    requests = answered(input_tokens=61_000), b.OVERFLOW, answered(input_tokens=60_500)
    assert costs(*oversize(*requests)) == {"single_result_overflow": 120_000}
    assert costs(*oversize(answered(input_tokens=59_000))) == {"single_result_overflow": 59_000}


def test_a_loop_of_oversize_results_counts_no_token_twice():
    steps = []
    for n, request in enumerate(loop(6, input_tokens=5000)):
        steps += [request, *[b.result(f"c{n}", tokens=200)] * (n < 6)]
    spent = costs(*steps, cap=100)
    assert spent == {"repeated_call": 5 * 5010, "single_result_overflow": 200}


def test_the_views_give_each_call_and_each_problem_and_null_for_what_is_not_known(database):
    events = b.events_of(loop(6), "looping") + b.events_of(oversize(answered(input_tokens=61_000)), "large")
    events += b.events_of([b.request(b.QUESTION, b.asks("a"), b.NUDGE, **b.UNPAIRED)], "refused")
    Auditor(Store.on(database).audit, Policy()).audit(b.records_of(events), imported=True)
    totals = "SELECT count(), sum(input_tokens), sum(cached_tokens), sum(output_tokens) FROM model_calls"
    assert list(database.rows(totals)) == [(9, 61_700, None, 80)]
    rows = database.rows("""SELECT DISTINCT reason, tokens, loop_tokens, oversize_tokens
        FROM problem_costs JOIN findings USING problem WHERE verdict = 'blocked' AND caused_by IS NULL""")
    assert set(rows) == {
        ("repeated_call", 550, 550, None),
        ("single_result_overflow", 60_000, None, 60_000),
        ("missing_result", None, None, None),
    }


def test_two_reports_of_a_call_are_one_call_with_the_counts_of_both():
    counts = {"gen_ai.usage.input_tokens": 100, "gen_ai.usage.output_tokens": 7}
    span = spans.chat(1, [spans.ASK], spans.calls("a"), counts)
    more = {"openinference.span.kind": "LLM", "llm.token_count.prompt": 100}
    inner = spans.span(2, more | {"llm.token_count.prompt_details.cache_read": 60}, inside=1)
    assert tokens_of(b.only(spans.judge(span, inner), "response")) == [100, 60, 7]
