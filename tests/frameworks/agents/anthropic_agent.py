"""The Anthropic SDK's tool runner. The arguments add `content`, `openinference` or our `recorder` to its own spans."""

import os
import sys
from contextlib import ExitStack

import harbour
from anthropic import AsyncAnthropic, beta_async_tool
from opentelemetry import trace

harbour.export_spans()
MODEL = {"model": "claude-opus-4-6", "max_tokens": 1024}

if "openinference" in sys.argv:
    from openinference.instrumentation import using_session
    from openinference.instrumentation.anthropic import AnthropicInstrumentor

    AnthropicInstrumentor().instrument()

if "recorder" in sys.argv:
    from toolwitness import Recorder
    from toolwitness.integrations.sdk import capture

    recorder = Recorder(os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"])


class Planner(harbour.Steps):
    def __init__(self, conversation, url):
        super().__init__(conversation, url)
        self.connect()

    def connect(self, **limits):
        telemetry = {"conversation_id": self.conversation}
        if "content" in sys.argv:
            telemetry["traces"] = {"content_mode": "content"}
            telemetry["traces"] |= limits
        self.client = AsyncAnthropic(base_url=self.url, open_telemetry=telemetry)
        if "recorder" in sys.argv:
            capture(self.client, recorder)

    def scope(self):
        stack = ExitStack()
        if "openinference" in sys.argv:
            stack.enter_context(using_session(self.conversation))
        if "recorder" in sys.argv:
            stack.enter_context(recorder.conversation(self.conversation))
        return stack

    async def run(self, name, messages, tools):
        # The SDK has no names for agents, so a span of ours gives one.
        agent = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}
        with trace.get_tracer("harbour").start_as_current_span(name, attributes=agent), self.scope():
            runner = self.client.beta.messages.tool_runner(
                **MODEL, messages=list(messages), tools=[beta_async_tool(tool) for tool in tools]
            )
            async for message in runner:
                messages.append({"role": "assistant", "content": [block.to_dict() for block in message.content]})
                if results := await runner.generate_tool_call_response():
                    messages.append(results)
        return message.content[0].text

    async def ask(self):
        async def researcher(input: str) -> str:
            """Looks into a question."""
            return await self.run("researcher", [{"role": "user", "content": input}], [harbour.ferries])

        self.history.append({"role": "user", "content": harbour.QUESTION})
        await self.run("planner", self.history, [*harbour.TOOLS, researcher])

    async def title(self):
        await self.run("titler", [{"role": "user", "content": harbour.TITLE}], [])

    async def lose_result(self):
        del self.history[2]

    async def ask_for_structure(self):
        messages = [{"role": "user", "content": harbour.QUESTION}]
        with self.scope():
            runner = self.client.beta.messages.tool_runner(
                **MODEL, messages=messages, tools=[beta_async_tool(harbour.ferries)], output_format=harbour.Trip
            )
            assert (await runner.until_done()).parsed_output.port

    async def limit_content(self):
        self.connect(max_content_bytes=500)

    async def ask_in_thread(self):
        """The provider holds the history, so the second request has results without their calls."""
        request = MODEL | {"tools": [beta_async_tool(harbour.ferries).to_dict()]}
        with self.scope():
            first = await self.client.beta.messages.create(
                **request, messages=[{"role": "user", "content": harbour.QUESTION}], thread={"type": "create"}
            )
            results = [
                {"type": "tool_result", "tool_use_id": call.id, "content": await harbour.ferries(**call.input)}
                for call in first.content
            ]
            thread = {"type": "continue", "previous_message_id": first.id}
            await self.client.beta.messages.create(
                **request, messages=[{"role": "user", "content": results}], thread=thread
            )

    def flush(self):
        super().flush()
        if "recorder" in sys.argv:
            assert recorder.flush()


harbour.main(Planner)
