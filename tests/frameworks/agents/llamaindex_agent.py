"""LlamaIndex's `FunctionAgent`, with OpenInference."""

import harbour
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.workflow import Context
from llama_index.llms.openai import OpenAI
from openinference.instrumentation import using_session
from openinference.instrumentation.llama_index import LlamaIndexInstrumentor

harbour.export_spans()
LlamaIndexInstrumentor().instrument()


class Planner(harbour.Steps):
    def __init__(self, conversation, url):
        super().__init__(conversation, url)
        self.agent = FunctionAgent(name="planner", llm=OpenAI("gpt-4.1", api_base=url + "/v1"), tools=harbour.TOOLS)
        self.context = Context(self.agent)

    async def ask(self):
        question = harbour.QUESTION
        with using_session(self.conversation):
            await self.agent.run(question, ctx=self.context)


harbour.main(Planner)
