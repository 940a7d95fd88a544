"""The OpenAI Agents SDK with OpenInference, on the Responses API or, with the argument `chat`, on Chat Completions."""

import sys

import harbour
from agents import Agent, OpenAIChatCompletionsModel, OpenAIResponsesModel, RunConfig, Runner, function_tool, trace
from openai import AsyncOpenAI
from openinference.instrumentation import using_session
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

harbour.export_spans()
# This replaces the SDK's own processor, which would send the traces to OpenAI.
OpenAIAgentsInstrumentor().instrument(exclusive_processor=True)


class Planner(harbour.Steps):
    def __init__(self, conversation, url):
        super().__init__(conversation, url)
        api = OpenAIChatCompletionsModel if "chat" in sys.argv else OpenAIResponsesModel
        self.model = api("gpt-4.1", AsyncOpenAI(base_url=url + "/v1"))
        ferries = [function_tool(harbour.ferries)]
        researcher = Agent("researcher", model=self.model, tools=ferries).as_tool(
            "researcher", "Looks into a question."
        )
        tools = [*map(function_tool, harbour.TOOLS), function_tool(harbour.book, needs_approval=True), researcher]
        clerk = Agent("clerk", model=self.model, tools=ferries)
        self.agent = Agent("planner", model=self.model, tools=tools, handoffs=[clerk])
        self.config = RunConfig()

    async def run(self, agent, given):
        # Without a trace of its own, a run that resumes after an approval exports nothing.
        with using_session(self.conversation), trace("turn"):
            return await Runner.run(agent, given, run_config=self.config)

    async def ask(self):
        self.result = await self.run(self.agent, [*self.history, {"role": "user", "content": harbour.QUESTION}])
        self.history = self.result.to_input_list()

    async def title(self):
        await self.run(Agent("titler", model=self.model), harbour.TITLE)

    async def lose_result(self):
        """The runner mends the history that it is given, so the result is lost in a filter, which comes later."""

        def without_results(call):
            items = [item for item in call.model_data.input if item.get("type") != "function_call_output"]
            call.model_data.input = items
            return call.model_data

        self.config = RunConfig(call_model_input_filter=without_results)

    async def let_errors_through(self):
        self.agent.tools = [function_tool(tool, failure_error_function=None) for tool in harbour.TOOLS]

    async def ask_for_structure(self):
        self.agent.output_type = harbour.Trip
        await self.ask()
        assert self.result.final_output.port

    async def decide(self, approved):
        state = self.result.to_state()
        (state.approve if approved else state.reject)(*self.result.interruptions)
        await self.run(self.agent, state)


harbour.main(Planner)
