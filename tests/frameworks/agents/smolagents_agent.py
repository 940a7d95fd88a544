"""The `ToolCallingAgent` of smolagents, with OpenInference."""

import harbour
from openinference.instrumentation import using_session
from openinference.instrumentation.smolagents import SmolagentsInstrumentor
from smolagents import OpenAIModel, ToolCallingAgent, tool

harbour.export_spans()
SmolagentsInstrumentor().instrument()

for each in harbour.BLOCKING_TOOLS:
    each.__doc__ += "\n\nArgs:\n    port: Its name."  # smolagents insists
TOOLS = [tool(each) for each in harbour.BLOCKING_TOOLS]


class Planner(harbour.Steps):
    def __init__(self, conversation, url):
        super().__init__(conversation, url)
        self.agent = ToolCallingAgent(TOOLS, OpenAIModel("gpt-4.1", api_base=url + "/v1"), name="planner")

    async def ask(self):
        question = harbour.QUESTION
        with using_session(self.conversation):
            self.agent.run(question, reset=False)


harbour.main(Planner)
