// Mastra, with its own OpenTelemetry exporter. An argument is the release to name.

import { Mastra } from "@mastra/core";
import { Agent } from "@mastra/core/agent";
import { createTool } from "@mastra/core/tools";
import { Observability } from "@mastra/observability";
import { OtelExporter } from "@mastra/otel-exporter";
import { z } from "zod";
import { question, results, takeRuns } from "./common.mjs";

const exporter = new OtelExporter({ provider: { custom: { endpoint: process.env.OTEL_EXPORTER_OTLP_ENDPOINT } } });
const observability = new Observability({ configs: { otel: { serviceName: "harbour", exporters: [exporter] } } });
const mastra = new Mastra({ observability });

const release = process.argv[2];
const inputSchema = z.object({ port: z.string() });
const tools = Object.fromEntries(
  Object.entries(results).map(([id, execute]) => [id, createTool({ id, description: id, inputSchema, execute })]),
);

function planner({ conversation, url }) {
  const model = { id: "openai/gpt-4.1", url: `${url}/v1`, apiKey: "test" };
  const agent = new Agent({ id: "planner", name: "planner", instructions: "Plan a trip.", model, tools });
  if (!process.env.OTEL_SDK_DISABLED) mastra.addAgent(agent, conversation); // which turns its telemetry on
  const messages = [];
  return {
    async ask() {
      messages.push({ role: "user", content: question });
      const tracingOptions = { metadata: { threadId: conversation, release } };
      const result = await agent.generate(messages, { tracingOptions });
      messages.push(...result.response.messages);
    },
  };
}

await takeRuns(planner, () => observability.getDefaultInstance().flush());
