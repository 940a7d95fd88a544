"""A small research agent on OpenAI's SDK. With `guarded=False` it does what agents often do, and breaks as they do.

recorder = Recorder("events.jsonl")
agent = Agent(OpenAI(max_retries=0), recorder, tools={"search": search}, look_up=read_source)
with recorder.conversation():
    print(agent.answer("Is the ferry on time?"))
"""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from openai import APIError, OpenAI

from toolwitness import Recorder, guards
from toolwitness.integrations.sdk import capture

ATTEMPTS = 3
MOST_ROUNDS = 10
WITHHELD = "I cannot give an answer whose sources I could verify."


@dataclass
class Agent:
    client: OpenAI
    recorder: Recorder
    tools: dict[str, Callable[..., str]]  # each takes a `query`
    look_up: Callable[[str], str | None]  # a source's text, by what stands in [[double brackets]]
    guarded: bool = True
    models: list[str] = field(default_factory=lambda: ["gpt-5"])  # the first choice, then its fallbacks
    allowed_models: list[str] = field(default_factory=lambda: ["gpt-5"])
    history: list[Any] = field(default_factory=list)
    cap: int = 50_000
    budget: int = 200_000
    count_tokens: Callable[[str], int] = len  # give your model's tokenizer

    def answer(self, question: str) -> str:
        capture(self.client, self.recorder)
        self._check_models()
        self.history.append({"role": "user", "content": question})
        for _ in range(MOST_ROUNDS):
            with self.recorder.round():
                self._prepare_history()
                text, calls, cut_off = self._ask()
                self.history.append({"role": "assistant", "content": text} | ({"tool_calls": calls} if calls else {}))
                if not calls:
                    return self._publish(text)
                for result in self._run(calls, cut_off):
                    self.history.append({"role": "tool", "tool_call_id": result.call_id, "content": result.content})
        raise RuntimeError(f"There is no answer after {MOST_ROUNDS} rounds.")

    def _check_models(self) -> None:
        fallbacks = {self.models[0]: self.models[1:]}
        if not self.guarded:
            self.recorder.routing_config(fallbacks, allowed_models=self.allowed_models)
            return
        problems = guards.check_fallbacks(fallbacks, self.allowed_models, recorder=self.recorder).problems
        self.models = [model for model in self.models if all(model != each.subject for each in problems)]

    def _prepare_history(self) -> None:
        if self.guarded:
            repaired = guards.repair_history(self.history, dialect="openai-chat", recorder=self.recorder).history
            trimmed = guards.trim_history(repaired, self.budget, count_tokens=self.count_tokens, recorder=self.recorder)
            self.history = trimmed.history
            return
        while len(self.history) > 2 and self.count_tokens(json.dumps(self.history)) > self.budget:
            del self.history[0]

    def _ask(self) -> tuple[str, list[Any], bool]:
        """The reply's text and calls, and whether it was cut at its length limit."""
        text, schema = "", {"type": "object", "properties": {"query": {"type": "string"}}}
        tools: Any = [{"type": "function", "function": {"name": name, "parameters": schema}} for name in self.tools]
        for attempt in range(ATTEMPTS):
            model, chunks, stop = self.models[min(attempt, len(self.models) - 1)], 0, None
            calls: dict[int, Any] = {}
            try:
                for chunk in self.client.chat.completions.create(
                    model=model, messages=self.history, tools=tools, stream=True
                ):
                    chunks += 1
                    for choice in chunk.choices:
                        text, stop = text + (choice.delta.content or ""), choice.finish_reason or stop
                        for piece in choice.delta.tool_calls or ():
                            assert piece.function
                            function = {"name": piece.function.name, "arguments": ""}
                            call = calls.setdefault(
                                piece.index, {"id": piece.id, "type": "function", "function": function}
                            )
                            call["function"]["arguments"] += piece.function.arguments or ""
                return text, list(calls.values()), stop == "length"
            except APIError as error:
                hopeless = self.guarded and guards.classify_failure(error, chunks=chunks).retry == "never"
                if hopeless or attempt == ATTEMPTS - 1:
                    raise
                if self.guarded:
                    text = ""  # only a whole restart is sound
        raise AssertionError("The last attempt returns or raises.")

    def _run(self, calls: list[Any], cut_off: bool) -> list[Any]:
        results = []
        for call in calls:
            call_id, name, arguments = call["id"], call["function"]["name"], call["function"]["arguments"]
            if self.guarded:
                cut = cut_off and call is calls[-1]
                tool = self.tools.get(name, _no_such_tool)
                results.append(
                    guards.run_tool(tool, arguments, call_id=call_id, tool=name, cut_off=cut, recorder=self.recorder)
                )
                continue
            self.recorder.tool_call(call_id, name, arguments)
            with suppress(Exception):  # which leaves the call unanswered
                content = self.tools[name](**json.loads(arguments))
                self.recorder.tool_result(call_id, content, tokens=self.count_tokens(content))
                results.append(guards.ToolOutput(call_id, name, content))
        if not self.guarded:
            return results
        return guards.fit_round(results, cap=self.cap, count_tokens=self.count_tokens, recorder=self.recorder)

    def _publish(self, text: str) -> str:
        draft, cited = f"answer-{len(self.history)}", re.findall(r"\[\[(.+?)\]\]", text)
        if not self.guarded:
            self.recorder.draft_decision(draft, "published", citations=cited)
            return text
        gate = guards.gate_citations(draft, cited, self.look_up, recorder=self.recorder)
        return text if gate.decision == "publish" else WITHHELD


def _no_such_tool(**arguments: Any) -> str:
    raise LookupError("there is no such tool")
