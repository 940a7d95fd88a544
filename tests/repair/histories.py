"""Histories in every dialect and spelling, sound or damaged, and the blocks that the real checks find in them."""

import json
from dataclasses import dataclass

from tests import builders as b
from tests.dialects import wire as w
from toolwitness.audit.offline import judge_all
from toolwitness.findings.policy import Policy
from toolwitness.repair import mend

# Each spelling's dialect, the request's key, and a provider with rules of its own.
SPELLINGS = {
    "anthropic": ("anthropic", "messages", "anthropic"),
    "chat": ("openai-chat", "messages", "openai"),
    "responses": ("openai-responses", "input", "deepseek"),
    "gemini": ("gemini", "contents", "gemini"),
    "gemini-snake": ("gemini", "contents", "gemini"),
    "bedrock": ("bedrock", "messages", "bedrock"),
    "langchain-fields": ("langchain", "messages", "anthropic"),
    "langchain-dict": ("langchain", "messages", "anthropic"),
    "langchain-dumpd": ("langchain", "messages", "anthropic"),
    "otel": ("otel", "messages", "openai"),
    "interactions": ("gemini-interactions", "input", "gemini"),
    "vercel": ("vercel-ai", "messages", "anthropic"),
    "pydantic": ("pydantic-ai", "messages", "openai"),
}


@dataclass
class Writer:
    spelling: str

    def __post_init__(self):
        self.dialect, self.key, self.provider = SPELLINGS[self.spelling]
        self._snake = self.spelling.endswith("snake")

    def says(self, role, *blocks):
        """Each block is a text, or is already written."""
        text = {"otel": lambda t: {"type": "text", "content": t}, "gemini": dict_text, "bedrock": dict_text}
        blocks = [text.get(self.dialect, w.text)(each) if isinstance(each, str) else each for each in blocks]
        if self.dialect == "langchain":
            return self._langchain("ai" if role == "assistant" else "human", content=blocks)
        if self.dialect == "gemini-interactions":
            return {"type": "model_output" if role == "assistant" else "user_input", "content": blocks}
        if self.dialect == "pydantic-ai":
            kind, spoken = ("response", "text") if role == "assistant" else ("request", "user-prompt")
            parts = [{"part_kind": spoken, "content": x["text"]} if x.get("type") == "text" else x for x in blocks]
            return {"kind": kind, "parts": [{"part_kind": each.get("type")} | each for each in parts]}
        role = "model" if (self.dialect, role) == ("gemini", "assistant") else role
        return {"role": role, "parts" if self.dialect in ("gemini", "otel") else "content": blocks}

    def asks(self, calls, extra=()):
        """Messages for calls, each an id and its arguments. Arguments that are text are broken."""
        if self.dialect == "openai-responses":
            return [*extra, *(w.item_call(i, arguments=as_text(a)) for i, a in calls)]
        if self.dialect == "gemini-interactions":
            return [*extra, *({"type": "function_call", "id": i, "name": "weather", "arguments": a} for i, a in calls)]
        if self.dialect == "openai-chat":
            listed = [w.chat_calls(i, arguments=as_text(a))["tool_calls"][0] for i, a in calls]
            return [{"role": "assistant", "content": list(extra) or None, "tool_calls": listed}]
        if self.dialect == "langchain":
            listed = [{"id": i, "name": "weather", "args": a} for i, a in calls]
            valid, invalid = ([each for each in listed if isinstance(each["args"], kind)] for kind in (dict, str))
            twins = [w.use(i, input={}, partial_json=as_text(a)) for i, a in calls]
            return [self._langchain("ai", content=[*twins, *extra], tool_calls=valid, invalid_tool_calls=invalid)]
        return [self.says("assistant", *(self._call(i, a) for i, a in calls), *extra)]

    def answers(self, results):
        """Messages for results, each an id and its text."""
        if self.dialect == "langchain":
            return [self._langchain("tool", content=text, tool_call_id=i) for i, text in results]
        if flat := {"openai-chat": w.chat_answer, "openai-responses": w.item_answer}.get(self.dialect):
            return [flat(i, text) for i, text in results]
        if self.dialect == "gemini-interactions":
            return [{"type": "function_result", "call_id": i, "result": text} for i, text in results]
        role = "tool" if self.dialect in ("otel", "vercel-ai") else "user"
        return [self.says(role, *(self._result(i, text) for i, text in results))] if results else []

    def event(self, messages, sent=True):
        if sent:
            request = {self.key: messages}
            return {"type": "model.call", "dialect": self.dialect, "provider": self.provider, "request": request}
        return {"type": "history.snapshot", "dialect": self.dialect, "messages": messages}

    def _call(self, call_id, arguments):
        if self.dialect == "gemini":
            call = {"id": call_id, "name": "weather", "args": arguments}
            return {"function_call" if self._snake else "functionCall": call}
        if self.dialect == "otel":
            return {"type": "tool_call", "id": call_id, "name": "weather", "arguments": arguments}
        if self.dialect == "vercel-ai":
            return {"type": "tool-call", "toolCallId": call_id, "toolName": "weather", "input": arguments}
        if self.dialect == "pydantic-ai":
            return {"part_kind": "tool-call", "tool_call_id": call_id, "tool_name": "weather", "args": arguments}
        call = {"toolUseId": call_id, "name": "weather", "input": arguments}
        return {"toolUse": call} if self.dialect == "bedrock" else w.use(call_id, input=arguments)

    def _result(self, call_id, text):
        if self.dialect == "gemini":
            result = {"id": call_id, "name": "weather", "response": {"sky": text}}
            return {"function_response" if self._snake else "functionResponse": result}
        if self.dialect == "otel":
            return {"type": "tool_call_response", "id": call_id, "response": text}
        if self.dialect == "vercel-ai":
            return {"type": "tool-result", "toolCallId": call_id, "output": {"type": "text", "value": text}}
        if self.dialect == "pydantic-ai":
            return {"part_kind": "tool-return", "tool_call_id": call_id, "content": text}
        result = {"toolUseId": call_id, "content": [{"text": text}]}
        return {"toolResult": result} if self.dialect == "bedrock" else w.answer(call_id, content=text)

    def _langchain(self, kind, **fields):
        fields = {"type": kind, **fields}
        if self.spelling.endswith("dumpd"):
            name = "AIMessage" if kind == "ai" else f"{kind.title()}Message"
            return {"lc": 1, "type": "constructor", "id": ["langchain", "schema", "messages", name], "kwargs": fields}
        return {"type": kind, "data": fields} if self.spelling.endswith("dict") else fields


def dict_text(text):
    return {"text": text}


def as_text(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def generated(writer, rng, rounds, damage):
    """A history in which every text is a distinct word of the form «n»."""
    words = (f"«{n}»" for n in range(10**9))

    def hurt():
        return rng.random() < damage

    messages = [] if hurt() else [writer.says("user", next(words))]
    for n in range(rounds):
        prefix = f"c{n}" if rng.random() < 0.7 else "c"
        ids = [f"{prefix}_{k}{'/' * 70 * hurt()}" for k in range(rng.randint(1, 3))]
        calls = [(i, f'{{"city": "{next(words)}' if hurt() else {"city": next(words)}) for i in ids]
        if hurt():
            calls.append(rng.choice([calls[0], (ids[0], {"city": next(words)})]))
        results = [(f"x{n}" if hurt() else i, next(words)) for i, _ in calls if not hurt()]
        if results and hurt():
            results.append(rng.choice([results[0], (results[0][0], next(words))]))
        pieces = [as_text(calls[0][1])[:6], next(words)]
        extra = [{"type": "input_json_delta", "partial_json": rng.choice(pieces)}] if hurt() else []
        cut = rng.randint(0, len(results)) if hurt() else len(results)
        step = [*writer.asks(calls, extra), *writer.answers(results[:cut])]
        if cut < len(results):
            step += [writer.says(rng.choice(["user", "assistant"]), next(words)), *writer.answers(results[cut:])]
        if hurt():
            rng.shuffle(step)
        messages += step
        if rng.random() < 0.5:
            messages += [writer.says("assistant", next(words)), *([] if hurt() else [writer.says("user", next(words))])]
    return messages


def mended(event, recorded=()):
    [record] = b.records_of(b.events_of([event]))
    return mend(record.events[0], recorded)


def with_history(event, repair):
    return event | {"request" if "request" in event else "messages": repair.mended}


def blocks_in(*events):
    findings = judge_all(b.records_of(b.events_of(events)), Policy())
    return {each.reason for each in findings if each.verdict == "blocked" and each.check != "response"}
