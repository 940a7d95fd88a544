// An agent on each official Node SDK. It follows sdks.py.

import Anthropic from "@anthropic-ai/sdk";
import { GoogleGenAI } from "@google/genai";
import OpenAI from "openai";

const [question, output] = ["When can I sail?", "09:00 and 14:30"];
const trip = { type: "object", properties: { port: { type: "string" } } };
const losses = process.argv[3] === "lose" ? [true] : [];
const nudge = { role: "user", content: "Well?" };

const agents = {
  async anthropic() {
    const request = { model: "claude-opus-4-6", max_tokens: 99, tools: [{ name: "ferries", input_schema: trip }] };
    for (const messages = [{ role: "user", content: question }]; ; ) {
      const { content } = await new Anthropic().messages.stream({ ...request, messages }).finalMessage();
      if (content[0].type === "text") return content[0].text;
      const result = { role: "user", content: [{ type: "tool_result", tool_use_id: content[0].id, content: output }] };
      messages.push({ role: "assistant", content }, losses.pop() ? nudge : result);
    }
  },
  async chat() {
    const request = { model: "gpt-4.1", tools: [{ type: "function", function: { name: "ferries", parameters: trip } }] };
    for (const messages = [{ role: "user", content: question }]; ; ) {
      const reply = await new OpenAI().chat.completions.stream({ ...request, messages }).finalMessage();
      if (!reply.tool_calls?.length) return reply.content;
      messages.push(reply, losses.pop() ? nudge : { role: "tool", tool_call_id: reply.tool_calls[0].id, content: output });
    }
  },
  async responses() {
    const request = { model: "gpt-4.1", tools: [{ type: "function", name: "ferries", parameters: trip }] };
    for (const input = [{ role: "user", content: question }]; ; ) {
      const reply = await new OpenAI().responses.create({ ...request, input });
      if (reply.output_text) return reply.output_text;
      const [call] = reply.output;
      input.push(call, losses.pop() ? nudge : { type: "function_call_output", call_id: call.call_id, output });
    }
  },
  async gemini() {
    const config = { tools: [{ functionDeclarations: [{ name: "ferries", parametersJsonSchema: trip }] }] };
    const chat = new GoogleGenAI({}).chats.create({ model: "gemini-2.5-flash", config });
    for (let message = question; ; ) {
      let text = "";
      for await (const chunk of await chat.sendMessageStream({ message })) text += chunk.functionCalls ? "" : chunk.text;
      if (text) return text;
      message = losses.pop() ? "Well?" : { functionResponse: { name: "ferries", response: { output } } };
    }
  },
};

console.error(await agents[process.argv[2]]());
