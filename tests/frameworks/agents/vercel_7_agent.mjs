// The Vercel AI SDK 7, with its OpenTelemetry integration.

import { OpenTelemetry } from "@ai-sdk/otel";
import { registerTelemetry } from "ai";
import { main } from "./harbour.mjs";

const enrichSpan = ({ runtimeContext }) => ({ "gen_ai.conversation.id": runtimeContext?.conversation });
registerTelemetry(new OpenTelemetry({ enrichSpan }));

await main((name, conversation) => ({
  runtimeContext: { conversation },
  telemetry: { functionId: name, includeRuntimeContext: { conversation: true } },
}));
