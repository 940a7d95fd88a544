"""Runs agents under real instrumentations, in a process of their own, and prints each run's name by its trace id.

    python -m tests.readers.otlp.instrumented_agent MODULE:INSTRUMENTOR[,…] RUN…

The exporter is set up by OTEL_EXPORTER_OTLP_ENDPOINT alone.
"""

import json
import sys
from contextlib import suppress
from importlib import import_module

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from tests.providers import Call, Provider, Reply

QUESTION = {"role": "user", "content": "When do the ferries leave?"}
TIMETABLE = "Ferries leave at nine, at noon and at six. " * 20
CALLS = [Call("call_a", "ferries", {"port": "Busan " * 60}), Call("call_b", "ferries", {"port": "Jeju"})]
MALFORMED = [Call("call_a", "ferries", '{"port": Busan}'), CALLS[1]]
RUNS = {
    "healthy": CALLS,
    "streamed": CALLS,
    "dropped": CALLS,
    "malformed": MALFORMED,
    "raising": [Call("call_a", "ferries", {"port": "Atlantis"})],
}


def openai_chat(url, run):
    import openai

    client, messages = openai.OpenAI(base_url=f"{url}/v1", api_key="test"), [QUESTION]
    with suppress(openai.BadRequestError):
        if run == "streamed":
            list(client.chat.completions.create(model="gpt-5", messages=messages, stream=True))
            calls = [{"id": c.id, "type": "function", "function": {"name": c.tool, "arguments": c.text}} for c in CALLS]
            messages.append({"role": "assistant", "tool_calls": calls})
        else:
            reply = client.chat.completions.create(model="gpt-5", messages=messages)
            messages.append(reply.choices[0].message.model_dump(exclude_none=True))
        messages += [{"role": "tool", "tool_call_id": each, "content": TIMETABLE} for each in answered(run)]
        client.chat.completions.create(model="gpt-5", messages=messages)


def openai_responses(url, run):
    import openai

    client = openai.OpenAI(base_url=f"{url}/v1", api_key="test")
    with suppress(openai.BadRequestError):
        reply = client.responses.create(model="gpt-5", input=[QUESTION])
        items = [QUESTION, *(item.model_dump(exclude_none=True) for item in reply.output)]
        items += [{"type": "function_call_output", "call_id": each, "output": TIMETABLE} for each in answered(run)]
        client.responses.create(model="gpt-5", input=items)


def anthropic_messages(url, run):
    import anthropic

    client, messages = anthropic.Anthropic(base_url=url, api_key="test"), [QUESTION]
    with suppress(anthropic.BadRequestError):
        reply = client.messages.create(model="claude-test", max_tokens=99, messages=messages)
        results = [{"type": "tool_result", "tool_use_id": each, "content": TIMETABLE} for each in answered(run)]
        messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]
        client.messages.create(model="claude-test", max_tokens=99, messages=messages)


def langchain_agent(url, run):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    def ferries(port: str) -> str:
        """The timetable of a port."""
        if port == "Atlantis":
            raise LookupError("no such port")
        return TIMETABLE

    model = ChatOpenAI(model="gpt-5", base_url=f"{url}/v1", api_key="test", use_responses_api=False)
    with suppress(LookupError):
        create_agent(model, [ferries]).invoke({"messages": [QUESTION]})


def answered(run):
    return ["call_b"] if run == "dropped" else ["call_a", "call_b"]


def main(instrumentors, *runs):
    tracing = TracerProvider()
    tracing.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    for name in instrumentors.split(","):
        module, instrumentor = name.split(":")
        getattr(import_module(module), instrumentor)().instrument(tracer_provider=tracing)
    names = {}
    for name in runs:
        agent, run = name.split(":")
        with (
            Provider(Reply(calls=RUNS[run]), "At nine.") as provider,
            tracing.get_tracer("test").start_as_current_span(name) as span,
        ):
            globals()[agent](provider.url, run)
        names[f"{span.get_span_context().trace_id:032x}"] = name
    tracing.shutdown()
    print(json.dumps(names))


if __name__ == "__main__":
    main(*sys.argv[1:])
