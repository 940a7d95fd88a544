"""LangGraph, through LangChain's `create_agent`, with OpenInference."""

import harbour
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, ToolRetryMiddleware
from langchain.agents.structured_output import ToolStrategy
from langchain.messages import RemoveMessage
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from openinference.instrumentation.langchain import LangChainInstrumentor

harbour.export_spans()
LangChainInstrumentor().instrument()


class Planner(harbour.Steps):
    def __init__(self, conversation, url):
        super().__init__(conversation, url)
        self.model = ChatOpenAI(model="gpt-4.1", base_url=url + "/v1")
        self.config = {"configurable": {"thread_id": self.conversation}}
        self.build(ToolRetryMiddleware(max_retries=0, tools=["tides"]))  # tells the model of the error

    def build(self, *middleware, **options):
        async def researcher(input: str) -> str:
            """Looks into a question."""
            agent = create_agent(self.model, [harbour.ferries], name="researcher")
            return (await agent.ainvoke({"messages": input}))["messages"][-1].content

        self.agent = create_agent(
            self.model,
            [*harbour.TOOLS, harbour.book, researcher],
            name="planner",
            middleware=[HumanInTheLoopMiddleware({"book": True}), *middleware],
            checkpointer=InMemorySaver(),
            **options,
        )

    async def ask(self):
        self.state = await self.agent.ainvoke({"messages": harbour.QUESTION}, self.config)

    async def title(self):
        await create_agent(self.model, name="titler").ainvoke({"messages": harbour.TITLE}, self.config)

    async def lose_result(self):
        await self.agent.aupdate_state(self.config, {"messages": [RemoveMessage(self.state["messages"][2].id)]})

    async def let_errors_through(self):
        self.build()

    async def ask_for_structure(self):
        self.build(response_format=ToolStrategy(harbour.Trip))
        await self.ask()
        assert self.state["structured_response"].port

    async def decide(self, approved):
        decision = {"type": "approve" if approved else "reject"}
        await self.agent.ainvoke(Command(resume={"decisions": [decision]}), self.config)


harbour.main(Planner)
