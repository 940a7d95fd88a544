"""Microsoft Agent Framework, with its own telemetry. Given `content`, that holds the messages."""

import sys

import harbour
from agent_framework import Agent
from agent_framework.observability import enable_instrumentation
from agent_framework.openai import OpenAIChatCompletionClient
from opentelemetry import trace

harbour.export_spans()
if "content" in sys.argv:
    enable_instrumentation(enable_sensitive_data=True)


class Planner(harbour.Steps):
    def __init__(self, conversation, url):
        super().__init__(conversation, url)
        client = OpenAIChatCompletionClient(model="gpt-4.1", base_url=url + "/v1")
        self.agent = Agent(client, name="planner", tools=harbour.TOOLS)
        self.session = self.agent.create_session()

    async def ask(self):
        question = harbour.QUESTION
        with trace.get_tracer("harbour").start_as_current_span("turn", attributes={"session.id": self.conversation}):
            await self.agent.run(question, session=self.session)


harbour.main(Planner)
