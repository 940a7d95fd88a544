// What the agents of the Vercel AI SDK's versions share. It follows harbour.py.

import { createOpenAI } from "@ai-sdk/openai";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { BatchSpanProcessor, NodeTracerProvider } from "@opentelemetry/sdk-trace-node";
import { Output, generateText, stepCountIs, tool } from "ai";
import { z } from "zod";
import { question, results, takeRuns } from "./common.mjs";

const provider = new NodeTracerProvider({ spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())] });
provider.register();

const trip = z.object({ port: z.string() });
const atPort = (description, execute, options) => tool({ description, inputSchema: trip, execute, ...options });
const ferries = atPort("Today's departures from a port.", results.ferries);

class Planner {
  history = [];
  stop = new AbortController();
  tools = {
    ferries,
    tides: atPort("The tides at a port.", async () => {
      throw new Error("The tide gauge is offline.");
    }),
    archive: atPort("Every past sailing from a port.", results.archive),
    radio: atPort("Calls the harbour master. The user gives up meanwhile.", async (_, { abortSignal }) => {
      this.stop.abort();
      abortSignal.throwIfAborted();
    }),
    book: atPort("Buys a ticket.", async ({ port }) => `Booked from ${port}.`, { needsApproval: true }),
    researcher: tool({
      description: "Looks into a question.",
      inputSchema: z.object({ input: z.string() }),
      execute: async ({ input }) => (await this.run("researcher", { prompt: input, tools: { ferries } })).text,
    }),
  };

  constructor({ conversation, url }, telemetry) {
    const model = createOpenAI({ baseURL: `${url}/v1` }).chat("gpt-4.1");
    this.run = (name, options) =>
      generateText({ model, stopWhen: stepCountIs(10), ...telemetry(name, conversation), ...options });
  }

  async send(message, options) {
    this.history.push(message);
    const request = { messages: this.history, tools: this.tools, abortSignal: this.stop.signal, ...options };
    this.result = await this.run("planner", request);
    this.history.push(...(this.result.responseMessages ?? this.result.response.messages));
  }

  ask = (options) => this.send({ role: "user", content: question }, options);
  title = () => this.run("titler", { prompt: "Give this chat a title." });
  lose_result = () => this.history.splice(2, 1);
  approve = () => this.decide(true);
  deny = () => this.decide(false);

  async ask_for_structure() {
    await this.ask({ output: Output.object({ schema: trip }) });
    trip.parse(this.result.output);
  }

  async cancel() {
    await this.ask().catch((error) => {
      if (error.name !== "AbortError") throw error;
    });
  }

  decide(approved) {
    const { approvalId } = this.result.content.find((part) => part.type === "tool-approval-request");
    return this.send({ role: "tool", content: [{ type: "tool-approval-response", approvalId, approved }] });
  }
}

// `telemetry` gives the options that name an agent and its conversation.
export const main = (telemetry) => takeRuns((run) => new Planner(run, telemetry), () => provider.forceFlush());
