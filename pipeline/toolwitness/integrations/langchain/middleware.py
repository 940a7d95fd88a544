"""The result and history guards, as middleware for `create_agent`."""

import asyncio
import os
import threading
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from uuid import NAMESPACE_OID, uuid5

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse, ToolCallRequest
from langchain_core.messages import AIMessage, BaseMessage, RemoveMessage, ToolMessage, messages_from_dict
from langchain_core.runnables.config import ensure_config
from langgraph.errors import GraphBubbleUp
from langgraph.graph.message import REMOVE_ALL_MESSAGES

from toolwitness.checks.repair import GUARDS
from toolwitness.guards import Reducer, ToolOutput, fit_round, repair_history
from toolwitness.integrations.langchain.calls import Calls
from toolwitness.integrations.langchain.handler import RecordingHandler
from toolwitness.integrations.langchain.places import RunLocation
from toolwitness.integrations.langchain.screening import Listener, broken_arguments, listening, with_wrapped
from toolwitness.recorder import Recorder
from toolwitness.recorder.reporter import new_id
from toolwitness.repair.calls import WRAPPER_KEY
from toolwitness.tokenizer import load_counter

_FITTED = "toolwitness_fitted"  # in a result's metadata, which is stored but never sent
_NOT_RUN = "The tool was not run: its arguments were malformed or cut off. Call it again with a whole JSON object."


@dataclass(frozen=True, slots=True)
class _GuardReporter:
    """What the middleware needs to report one step: the recorder, the run's location, and the calls seen so far."""

    recorder: Recorder
    place: RunLocation
    calls: Calls
    lock: AbstractContextManager[Any]
    without_handler: bool  # there is no RecordingHandler, so the middleware reports calls and results itself

    @contextmanager
    def context(self, answered: str | None = None) -> Iterator[None]:
        """Set the recorder's context for the guards' own events. With `answered`, they go in the round of that call."""
        at, round_ = self.place, self.settle(answered) if answered else None
        with (
            self.recorder.conversation(at.conversation, agent=at.agent, thread=at.thread, labels=at.labels),
            self.recorder.round(round_) if round_ else nullcontext(),
        ):
            yield

    def settle(self, call_id: str) -> str | None:
        with self.lock:
            return self.calls.settled(self.place, call_id)


class GuardMiddleware(AgentMiddleware[Any, Any]):
    """Fits each round's results, answers failed and broken calls, and repairs the history. List it first.

    The settings are those of `fit_round`.
    """

    def __init__(
        self,
        recorder: Recorder | None = None,
        *,
        cap: int = 50_000,
        count_tokens: Callable[[str], int] | str | None = None,
        reducers: Mapping[str, Reducer] | None = None,
        spill: str | os.PathLike[str] | None = None,
        can_read_files: bool = False,
    ) -> None:
        super().__init__()
        counter: Any = load_counter(count_tokens) if isinstance(count_tokens, str) else count_tokens
        self._fit = partial(
            fit_round, cap=cap, count_tokens=counter, reducers=reducers, spill=spill, can_read_files=can_read_files
        )
        self._fit([])  # a wrong setting is refused now, not in mid-run
        self._recorder, self._calls, self._lock = recorder, recorder and Calls(recorder), threading.RLock()

    def before_model(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        stored, reporter = state["messages"], self._reporter(state)
        self._answered(state, stored)
        fitted = self._fitted(stored, reporter)
        if repaired := _repaired([fitted.get(n, message) for n, message in enumerate(stored)], reporter):
            return {"messages": [RemoveMessage(id=REMOVE_ALL_MESSAGES), *repaired]}
        return {"messages": list(fitted.values())} if fitted else None

    async def abefore_model(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        return await asyncio.to_thread(self.before_model, state, runtime)  # counting and spilling block

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        with listening() as listener:
            response = handler(request)
        return self._screened(request, response, listener)

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        with listening() as listener:
            response = await handler(request)
        return self._screened(request, response, listener)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        try:
            outcome = _refusal(request) or handler(request)
        except Exception as error:
            outcome = _failure(request, error)
        return self._answered(request.state, outcome)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Any]]
    ) -> Any:
        try:
            outcome = _refusal(request) or await handler(request)
        except Exception as error:
            outcome = _failure(request, error)
        return self._answered(request.state, outcome)

    def _answered(self, state: Any, outcome: Any) -> Any:
        if (reporter := self._reporter(state)) and reporter.without_handler:
            with reporter.lock:
                reporter.calls.written(reporter.place, outcome)
        return outcome

    def _screened(
        self, request: ModelRequest[Any], response: ModelResponse[Any], listener: Listener
    ) -> ModelResponse[Any]:
        if not response.result or not isinstance(reply := response.result[0], AIMessage):
            return response
        streamed, reporter, rest = listener.arguments.by_call(), self._reporter(request.state), response.result[1:]
        broken = broken_arguments(reply, streamed)
        if reporter:
            if reporter.without_handler:
                with reporter.lock:
                    reporter.calls.asked(reporter.place, reply, streamed, new_id(), guarded=True)
                    reporter.calls.written(reporter.place, rest)
            for call_id, written in broken.items():
                change = {"before": written, "after": {WRAPPER_KEY: written}, **reporter.place.envelope}
                reporter.recorder.history_repair("rewrite_arguments", call_id=call_id, adapter=GUARDS, **change)
        return replace(response, result=[with_wrapped(reply, broken), *rest]) if broken else response

    def _fitted(self, messages: list[BaseMessage], reporter: _GuardReporter | None) -> dict[int, BaseMessage]:
        """Fit the latest round's results, and return those that changed, by position.

        The model has read the earlier ones.
        """
        start = next((n for n in reversed(range(len(messages))) if isinstance(messages[n], AIMessage)), 0)
        results = {n: each for n, each in enumerate(messages[start:], start) if isinstance(each, ToolMessage)}
        if not results or any(_FITTED in each.response_metadata for each in results.values()):
            return {}
        outputs = [ToolOutput(m.tool_call_id, m.name or "", m.content, m.status == "error") for m in results.values()]
        with reporter.context(outputs[0].call_id) if reporter else nullcontext():
            fitted = self._fit(outputs, recorder=self._recorder, record_results=False)
            for each in fitted:
                # The result was recorded before it was counted, so its event cannot say this.
                if reporter and each.verdict == "unobservable":
                    reporter.recorder.check_result(
                        "fit_round", each.call_id, each.verdict, "token_count_unavailable", detail=each.problem
                    )
        return {
            n: old.model_copy(
                update={"content": new.content, "response_metadata": old.response_metadata | {_FITTED: 1}}
            )
            for (n, old), new in zip(results.items(), fitted, strict=True)
            if new.reduced or new.verdict == "unobservable"
        }

    def _reporter(self, state: Any) -> _GuardReporter | None:
        if not (self._recorder and self._calls):
            return None
        config = ensure_config()
        callbacks: Any = config.get("callbacks")
        for handler in getattr(callbacks, "handlers", ()):
            if isinstance(handler, RecordingHandler) and (found := handler.following(callbacks.parent_run_id)):
                return _GuardReporter(self._recorder, *found, without_handler=False)
        # Middleware gets no run id, so an unnamed conversation is named after the id of its first message.
        opening = uuid5(NAMESPACE_OID, str([message.id for message in state["messages"][:1]]))
        metadata = {**config.get("configurable", {}), **config.get("metadata", {})}
        place = RunLocation.outermost(self._recorder.envelope(), opening).child(metadata)
        if outer := (place.task or "").rpartition("|")[0]:
            place = place.branch(outer)
        return _GuardReporter(self._recorder, place, self._calls, self._lock, without_handler=True)


def _repaired(messages: list[BaseMessage], reporter: _GuardReporter | None) -> list[BaseMessage] | None:
    """Return the repaired messages, or None if there is nothing to repair."""
    # An artifact is never sent, and may be anything.
    plain = [{name: value for name, value in message if name != "artifact"} for message in messages]
    with reporter.context() if reporter else nullcontext():
        repair = repair_history(plain, dialect="langchain", recorder=reporter.recorder if reporter else None)
    if not repair.edits:
        return None
    for edit in repair.edits:
        if reporter and edit.action == "add_result" and edit.call_id:
            reporter.settle(edit.call_id)
    artifacts = {message.id: {"artifact": message.artifact} for message in messages if isinstance(message, ToolMessage)}
    return messages_from_dict(
        [{"type": each["type"], "data": each | artifacts.get(each.get("id"), {})} for each in repair.history]
    )


def _refusal(request: ToolCallRequest) -> ToolMessage | None:
    return _error_result(request, _NOT_RUN) if WRAPPER_KEY in request.tool_call["args"] else None


def _failure(request: ToolCallRequest, error: Exception) -> ToolMessage:
    if isinstance(error, GraphBubbleUp):  # an interrupt or a handoff
        raise error
    return _error_result(request, f"{type(error).__name__}: {error}")


def _error_result(request: ToolCallRequest, text: str) -> ToolMessage:
    return ToolMessage(text, tool_call_id=request.tool_call["id"], name=request.tool_call["name"], status="error")
