// The Vercel AI SDK 6, with its own telemetry.

import { main } from "./harbour.mjs";

await main((name, conversation) => ({
  experimental_telemetry: { isEnabled: true, functionId: name, metadata: { sessionId: conversation } },
}));
