"""The real SDK, exporter and instrumentations, against the provider mock and the real receiver."""

import asyncio
import json
import os
import sys
from pathlib import Path

from tests.readers.otlp.spans import audit, blocks, reasons
from tests.web.serving import serving

OPENINFERENCE = "openinference.instrumentation.openai:OpenAIInstrumentor"
OPENINFERENCE_LANGCHAIN = "openinference.instrumentation.langchain:LangChainInstrumentor"
OPENLLMETRY = "opentelemetry.instrumentation.openai:OpenAIInstrumentor"
OPENLLMETRY_ANTHROPIC = "opentelemetry.instrumentation.anthropic:AnthropicInstrumentor"
OPENLLMETRY_LANGCHAIN = "opentelemetry.instrumentation.langchain:LangchainInstrumentor"

SDK_RUNS = [f"openai_chat:{run}" for run in ("healthy", "streamed", "dropped", "malformed")]
SDK_RUNS += ["openai_responses:healthy", "openai_responses:dropped"]
LANGCHAIN_RUNS = [f"langchain_agent:{run}" for run in ("healthy", "malformed", "raising")]
DROPPED = {("missing_result", "call_a"), "refused_pairing"}


async def observe(served, instrumentors, runs, **settings):
    """The findings of each run."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("OTEL_", "LANGSMITH_"))}
    environment = inherited | settings | {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{served.port}"}
    agent = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "tests.readers.otlp.instrumented_agent", instrumentors, *runs),
        env=environment,
        cwd=Path(__file__).parents[3],
        stdout=asyncio.subprocess.PIPE,
    )
    printed, _ = await agent.communicate()
    assert agent.returncode == 0
    findings = audit(served.records)
    return {name: [f for f in findings if f.conversation == trace] for trace, name in json.loads(printed).items()}


def assert_each_fault_gives_its_own_block(found):
    for name, findings in found.items():
        run = name.partition(":")[2]
        if run in ("healthy", "streamed"):
            assert {finding.verdict for finding in findings} == {"passed"}, name
            assert reasons(findings, "pairing") == ["paired", "paired"], name
        elif run == "dropped":
            assert blocks(findings) == DROPPED, name
        elif run == "malformed":
            assert blocks(findings) == {("invalid_arguments", "call_a")}, name


def assert_unobservable(found, setting):
    for name, findings in found.items():
        assert blocks(findings) <= DROPPED, name  # the provider's error names the call, whatever else is missing
        assert any(f.verdict == "unobservable" and setting in f.action for f in findings), name


@serving()
async def test_openinference_on_the_openai_sdk(served):
    assert_each_fault_gives_its_own_block(await observe(served, OPENINFERENCE, SDK_RUNS))


@serving()
async def test_openllmetry_on_both_sdks(served):
    runs = [*SDK_RUNS, "anthropic_messages:healthy", "anthropic_messages:dropped"]
    found = await observe(served, f"{OPENLLMETRY},{OPENLLMETRY_ANTHROPIC}", runs)
    # It does not record these calls' ids, so the refusal is seen, but not which call caused it.
    assert blocks(found.pop("openai_responses:dropped")) == {"refused_pairing"}
    assert_each_fault_gives_its_own_block(found)


@serving()
async def test_openinference_on_langchain_and_on_the_sdk_inside_it(served):
    found = await observe(served, f"{OPENINFERENCE_LANGCHAIN},{OPENINFERENCE}", LANGCHAIN_RUNS)
    assert_each_fault_gives_its_own_block(found)
    assert_the_raising_tool_is_an_error_result(found)


@serving()
async def test_openllmetry_on_langchain_leaves_the_invalid_call_out_and_gives_no_orphan(served):
    found = await observe(served, OPENLLMETRY_LANGCHAIN, LANGCHAIN_RUNS)
    malformed = found.pop("langchain_agent:malformed")
    assert not blocks(malformed)
    assert_each_fault_gives_its_own_block(found)
    assert_the_raising_tool_is_an_error_result(found)


def assert_the_raising_tool_is_an_error_result(found):
    findings = found["langchain_agent:raising"]
    assert [(f.reason, f.evidence["call"]) for f in findings if f.verdict == "blocked"] == [("run_failed", "call_a")]
    assert [(f.subject, f.evidence["answer"]) for f in findings if f.check == "pairing"] == [("call_a", "error")]


@serving()
async def test_a_length_limit_is_named(served):
    runs = ["openai_chat:healthy", "openai_responses:healthy"]
    found = await observe(served, f"{OPENINFERENCE},{OPENLLMETRY}", runs, OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT="150")
    assert_unobservable(found, "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT")


@serving()
async def test_a_count_limit_is_named(served):
    found = await observe(served, OPENINFERENCE, ["openai_chat:healthy"], OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT="18")
    assert_unobservable(found, "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT")


@serving()
async def test_hidden_content_is_named(served):
    settings = {"TRACELOOP_TRACE_CONTENT": "false", "OPENINFERENCE_HIDE_INPUTS": "true"}
    found = await observe(served, f"{OPENINFERENCE},{OPENLLMETRY}", ["openai_chat:dropped"], **settings)
    assert_unobservable(found, "TRACELOOP_TRACE_CONTENT")  # the outer of the two
