"""An agent on each official Python SDK: `sdks.py API keep|lose`. With `lose`, its first tool result is lost."""

import sys

QUESTION, RESULT = "When can I sail?", "09:00 and 14:30"
TRIP = {"type": "object", "properties": {"port": {"type": "string"}}}
LOSSES = [True] * (sys.argv[2] == "lose")


def loses():
    return LOSSES and LOSSES.pop()


def with_anthropic():
    from anthropic import Anthropic

    client, history = Anthropic(), [{"role": "user", "content": QUESTION}]
    request = {"model": "claude-opus-4-6", "max_tokens": 99, "tools": [{"name": "ferries", "input_schema": TRIP}]}
    while True:
        with client.messages.stream(**request, messages=history) as stream:
            [block] = stream.get_final_message().content
        if block.type == "text":
            return block.text
        result = "Well?" if loses() else [{"type": "tool_result", "tool_use_id": block.id, "content": RESULT}]
        history += [{"role": "assistant", "content": [block]}, {"role": "user", "content": result}]


def with_chat():
    from openai import OpenAI

    client, history = OpenAI(), [{"role": "user", "content": QUESTION}]
    tools = [{"type": "function", "function": {"name": "ferries", "parameters": TRIP}}]
    while True:
        reply = client.chat.completions.create(model="gpt-4.1", tools=tools, messages=history).choices[0].message
        if not reply.tool_calls:
            return reply.content
        result = {"role": "tool", "tool_call_id": reply.tool_calls[0].id, "content": RESULT}
        history += [reply, {"role": "user", "content": "Well?"} if loses() else result]


def with_responses():
    from openai import OpenAI

    client, history = OpenAI(), [{"role": "user", "content": QUESTION}]
    tools = [{"type": "function", "name": "ferries", "parameters": TRIP}]
    while True:
        *_, last = client.responses.create(model="gpt-4.1", tools=tools, input=history, stream=True)
        if last.response.output_text:
            return last.response.output_text
        [call] = last.response.output
        result = {"type": "function_call_output", "call_id": call.call_id, "output": RESULT}
        history += [call, {"role": "user", "content": "Well?"} if loses() else result]


def with_gemini():
    from google.genai import Client

    client, history = Client(), [{"role": "user", "parts": [{"text": QUESTION}]}]
    config = {"tools": [{"function_declarations": [{"name": "ferries", "parameters_json_schema": TRIP}]}]}
    while True:
        reply = client.models.generate_content(model="gemini-2.5-flash", config=config, contents=history)
        if not reply.function_calls:
            return reply.text
        result = {"function_response": {"name": "ferries", "response": {"output": RESULT}}}
        history += [reply.candidates[0].content, {"role": "user", "parts": [{"text": "Well?"} if loses() else result]}]


print(globals()[f"with_{sys.argv[1]}"](), file=sys.stderr)
