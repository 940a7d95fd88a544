"""Agno, with OpenInference."""

import harbour
from agno.agent import Agent
from agno.db.in_memory import InMemoryDb
from agno.models.openai import OpenAIChat
from openinference.instrumentation.agno import AgnoInstrumentor

harbour.export_spans()
AgnoInstrumentor().instrument()


class Planner(harbour.Steps):
    def __init__(self, conversation, url):
        super().__init__(conversation, url)
        model = OpenAIChat("gpt-4.1", base_url=url + "/v1")
        self.agent = Agent(
            name="planner", model=model, tools=harbour.TOOLS, db=InMemoryDb(), add_history_to_context=True
        )

    async def ask(self):
        question = harbour.QUESTION
        await self.agent.arun(question, session_id=self.conversation)


harbour.main(Planner)
