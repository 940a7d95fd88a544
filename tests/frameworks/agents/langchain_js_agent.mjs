// LangChain.js's `createAgent`, with OpenInference.

import { LangChainInstrumentation } from "@arizeai/openinference-instrumentation-langchain";
import * as callbacks from "@langchain/core/callbacks/manager";
import { awaitAllCallbacks } from "@langchain/core/callbacks/promises";
import { ChatOpenAI } from "@langchain/openai";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { BatchSpanProcessor, NodeTracerProvider } from "@opentelemetry/sdk-trace-node";
import { createAgent, tool } from "langchain";
import { z } from "zod";
import { question, results, takeRuns } from "./common.mjs";

const provider = new NodeTracerProvider({ spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())] });
provider.register();
new LangChainInstrumentation().manuallyInstrument(callbacks);

const schema = z.object({ port: z.string() });
const tools = Object.entries(results).map(([name, run]) => tool(run, { name, description: name, schema }));

function planner({ conversation, url }) {
  const model = new ChatOpenAI({ model: "gpt-4.1", configuration: { baseURL: `${url}/v1` } });
  const agent = createAgent({ model, tools, name: "planner" });
  let history = [];
  return {
    async ask() {
      const messages = [...history, { role: "user", content: question }];
      const state = await agent.invoke({ messages }, { configurable: { thread_id: conversation } });
      history = state.messages;
    },
  };
}

await takeRuns(planner, () => awaitAllCallbacks().then(() => provider.forceFlush()));
