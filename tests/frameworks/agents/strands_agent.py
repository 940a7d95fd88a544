"""Strands Agents with its own telemetry."""

import harbour
from strands import Agent, tool
from strands.hooks import BeforeToolCallEvent
from strands.models.openai import OpenAIModel
from strands.telemetry import StrandsTelemetry

StrandsTelemetry().setup_otlp_exporter()


def ask_a_person(event):
    if event.tool_use["name"] == "book" and event.interrupt("approval", reason="It costs money.") != "yes":
        event.cancel_tool = True


class Planner(harbour.Steps):
    def __init__(self, conversation, url):
        super().__init__(conversation, url)
        self.model = OpenAIModel(client_args={"base_url": url + "/v1"}, model_id="gpt-4.1")

        async def researcher(input: str) -> str:
            """Looks into a question."""
            return str(await Agent(self.model, name="researcher", tools=[tool(harbour.ferries)]).invoke_async(input))

        self.agent = self.named("planner", [tool(each) for each in [*harbour.TOOLS, harbour.book, researcher]])
        self.agent.hooks.add_callback(BeforeToolCallEvent, ask_a_person)

    def named(self, name, tools):
        return Agent(self.model, name=name, tools=tools, trace_attributes={"session.id": self.conversation})

    async def ask(self):
        self.result = await self.agent.invoke_async(harbour.QUESTION)

    async def title(self):
        await self.named("titler", []).invoke_async(harbour.TITLE)

    async def lose_result(self):
        del self.agent.messages[2]

    async def ask_for_structure(self):
        result = await self.agent.invoke_async(harbour.QUESTION, structured_output_model=harbour.Trip)
        assert result.structured_output.port

    async def decide(self, approved):
        answer = {"interruptId": self.result.interrupts[0].id, "response": "yes" if approved else "no"}
        await self.agent.invoke_async([{"interruptResponse": answer}])


harbour.main(Planner)
