"""Google's Agent Development Kit with its own telemetry, on Gemini."""

import harbour
from google.adk import Agent, Runner
from google.adk.models import Gemini
from google.adk.sessions import InMemorySessionService
from google.adk.telemetry.setup import maybe_set_otel_providers
from google.adk.tools import AgentTool, FunctionTool
from google.genai.types import Content, FunctionResponse, Part

maybe_set_otel_providers()


class Planner(harbour.Steps):
    def __init__(self, conversation, url):
        super().__init__(conversation, url)
        self.model = Gemini(model="gemini-2.5-flash", base_url=url)
        self.sessions = InMemorySessionService()
        researcher = AgentTool(Agent(name="researcher", model=self.model, tools=[harbour.ferries]))
        self.agent = Agent(
            name="planner",
            model=self.model,
            tools=[*harbour.TOOLS, FunctionTool(harbour.book, require_confirmation=True), researcher],
            sub_agents=[Agent(name="clerk", model=self.model, tools=[harbour.ferries])],
            on_tool_error_callback=lambda error, **_: {"error": str(error)},
        )

    async def run(self, agent, part):
        runner = Runner(app_name=agent.name, agent=agent, session_service=self.sessions, auto_create_session=True)
        message = Content(role="user", parts=[part])
        events = runner.run_async(user_id="traveller", session_id=self.conversation, new_message=message)
        self.events = [event async for event in events]

    async def ask(self):
        await self.run(self.agent, Part(text=harbour.QUESTION))

    async def title(self):
        await self.run(Agent(name="titler", model=self.model), Part(text=harbour.TITLE))

    async def lose_result(self):
        def without_results(callback_context, llm_request):
            llm_request.contents = [each for each in llm_request.contents if not each.parts[0].function_response]

        self.agent.before_model_callback = without_results

    async def let_errors_through(self):
        self.agent.on_tool_error_callback = None

    async def ask_for_structure(self):
        self.agent = Agent(name="planner", model=self.model, tools=[harbour.ferries], output_schema=harbour.Trip)
        await self.ask()
        harbour.Trip.model_validate_json(self.events[-1].content.parts[0].text)

    async def decide(self, approved):
        calls = [call for event in self.events for call in event.get_function_calls()]
        [asked] = [call for call in calls if call.name == "adk_request_confirmation"]
        answer = FunctionResponse(id=asked.id, name=asked.name, response={"confirmed": approved})
        await self.run(self.agent, Part(function_response=answer))


harbour.main(Planner)
