"""Pydantic AI with its own instrumentation."""

import harbour
from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, ModelRetry, Tool
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

harbour.export_spans()
Agent.instrument_all()


async def tides(port: str) -> str:
    """The tides at a port."""
    try:
        return await harbour.tides(port)
    except RuntimeError as error:
        raise ModelRetry(str(error)) from error


class LosingModel(OpenAIChatModel):
    """Pydantic AI mends every history, so only a model's adapter can lose a result, after its span has the messages."""

    async def request(self, messages, *arguments):
        kept = [message for message in messages if message.parts[0].part_kind != "tool-return"]
        return await super().request(kept, *arguments)


class Planner(harbour.Steps):
    def __init__(self, conversation, url):
        super().__init__(conversation, url)
        self.provider = OpenAIProvider(base_url=url + "/v1")
        self.model = OpenAIChatModel("gpt-4.1", provider=self.provider)
        book = Tool(harbour.book, requires_approval=True)
        self.tools = [harbour.ferries, tides, harbour.archive, harbour.radio, book, self.researcher]
        self.output = str

    async def researcher(self, input: str) -> str:
        """Looks into a question."""
        agent = Agent(self.model, name="researcher", tools=[harbour.ferries])
        result = await agent.run(input, conversation_id=self.conversation)
        return result.output

    async def run(self, prompt, **options):
        agent = Agent(self.model, name="planner", tools=self.tools, output_type=[self.output, DeferredToolRequests])
        result = await agent.run(prompt, message_history=self.history, conversation_id=self.conversation, **options)
        self.history, self.answer = result.all_messages(), result.output

    async def ask(self):
        await self.run(harbour.QUESTION)

    async def title(self):
        await Agent(self.model, name="titler").run(harbour.TITLE, conversation_id=self.conversation)

    async def lose_result(self):
        self.model = LosingModel("gpt-4.1", provider=self.provider)

    async def let_errors_through(self):
        self.tools = harbour.TOOLS

    async def ask_for_structure(self):
        self.output = harbour.Trip
        await self.ask()
        assert self.answer.port

    async def decide(self, approved):
        approvals = {call.tool_call_id: approved for call in self.answer.approvals}
        await self.run(None, deferred_tool_results=DeferredToolResults(approvals=approvals))


harbour.main(Planner)
