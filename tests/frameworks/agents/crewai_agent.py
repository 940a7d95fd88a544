"""CrewAI, with OpenInference. Given `alone`, it lacks the instrumentor that records model calls."""

import sys

import harbour
from crewai import LLM, Agent, Crew, Task
from crewai.tools import tool
from openinference.instrumentation import using_session
from openinference.instrumentation.crewai import CrewAIInstrumentor
from openinference.instrumentation.openai import OpenAIInstrumentor

harbour.export_spans()
CrewAIInstrumentor().instrument()
if "alone" not in sys.argv:
    OpenAIInstrumentor().instrument()


class Planner(harbour.Steps):
    async def ask(self):
        model = LLM("gpt-4.1", base_url=self.url + "/v1")
        tools = [tool(each) for each in harbour.BLOCKING_TOOLS]
        agent = Agent(role="planner", goal="Plan a trip.", backstory="A clerk.", llm=model, tools=tools)
        crew = Crew(agents=[agent], tasks=[Task(description=harbour.QUESTION, expected_output="A time.", agent=agent)])
        with using_session(self.conversation):
            await crew.kickoff_async()


harbour.main(Planner)
