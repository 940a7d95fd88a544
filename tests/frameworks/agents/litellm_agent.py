"""A loop of its own on the LiteLLM SDK, with the `otel` callback. Given `async`, it calls `acompletion`."""

import asyncio
import json
import os
import sys
import threading

import harbour
import litellm
from opentelemetry import trace
from opentelemetry.sdk.trace import SpanProcessor

harbour.export_spans()
litellm.callbacks = ["otel"]

TOOLS = {tool.__name__: tool for tool in harbour.TOOLS}
SCHEMA = harbour.Trip.model_json_schema()
OFFERED = [{"type": "function", "function": {"name": name, "parameters": SCHEMA}} for name in TOOLS]


class Requests(SpanProcessor):
    """LiteLLM makes a request's span in the background, so a flush could come before it."""

    ended = threading.Semaphore(0)

    def on_end(self, span):
        if span.name == "litellm_request":
            self.ended.release()


trace.get_tracer_provider().add_span_processor(Requests())


class Planner(harbour.Steps):
    async def ask(self):
        self.history.append({"role": "user", "content": harbour.QUESTION})
        with trace.get_tracer("harbour").start_as_current_span("turn", attributes={"session.id": self.conversation}):
            while calls := await self.complete():
                for call in calls:
                    self.history.append({"role": "tool", "tool_call_id": call.id, "content": await run(call.function)})

    async def complete(self):
        request = {"model": "gpt-4.1", "messages": list(self.history), "tools": OFFERED, "base_url": self.url + "/v1"}
        reply = await litellm.acompletion(**request) if "async" in sys.argv else litellm.completion(**request)
        assert "OTEL_SDK_DISABLED" in os.environ or await asyncio.to_thread(Requests.ended.acquire, timeout=30)
        message = reply.choices[0].message
        self.history.append(message.model_dump(exclude_none=True))
        return message.tool_calls


async def run(function):
    try:
        return await TOOLS[function.name](**json.loads(function.arguments))
    except json.JSONDecodeError as error:
        return f"Error: {error}"


harbour.main(Planner)
