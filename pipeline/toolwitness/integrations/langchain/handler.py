"""The callback handler: follows LangChain's tree of runs, and forgets each tree when its root ends."""

import threading
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.outputs import LLMResult
from langchain_core.runnables.config import var_child_runnable_config

from toolwitness.integrations.credentials import Credentials
from toolwitness.integrations.langchain.calls import Calls, tool_messages
from toolwitness.integrations.langchain.generations import Generation
from toolwitness.integrations.langchain.places import RunLocation
from toolwitness.recorder import Recorder
from toolwitness.recorder.runs import ErrorSources, current_run, is_control_flow, is_failure

# LangChain reports no end for some cancelled runs.
MAX_OPEN_RUNS = 10_000
GUARDED = "toolwitness_guarded"  # in the metadata of a model call whose reply the middleware screens


@dataclass(slots=True)
class _Tree:
    root: UUID
    open: set[UUID] = field(default_factory=set)
    failures: dict[object, str] = field(default_factory=dict)  # the id of each failed model call, by its retry key
    # By thread key, the latest reply's calls that no tool has run.
    unclaimed: dict[object, list[Any]] = field(default_factory=dict)
    paused: dict[tuple[object, str], RunLocation] = field(default_factory=dict)  # by thread key and call id
    raised: ErrorSources["_ErrorSource"] = field(default_factory=ErrorSources)


class _ErrorSource(NamedTuple):
    """The tool or model call that raised an exception."""

    place: RunLocation
    call_id: str | None = None
    credentials: Credentials | None = None


@dataclass(slots=True)
class _ChainRun:
    tree: _Tree
    parent_id: UUID | None
    place: RunLocation
    inside: RunLocation  # where its children begin
    is_node: bool = False
    restarts_whole: bool = False  # it is known to drop a failed model call's output
    guarded: bool = False
    call_id: str | None = None
    generation: Generation | None = None


class RecordingHandler(BaseCallbackHandler):
    """Records the model calls, tool calls, results and repairs of every run that has it among its `callbacks`.

    One handler serves any number of runs at once, sync or async.
    """

    run_inline = True  # recording does not block, and an executor would lose the order of events

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._calls = Calls(recorder)
        self._runs: dict[UUID, _ChainRun] = {}
        self._lock = threading.RLock()

    def on_chain_start(self, serialized: dict[str, Any], inputs: Any, *, run_id: UUID, **kwargs: Any) -> None:
        with self._lock:
            run = self._begin(run_id, kwargs)
            if run.is_node:
                self._calls.stored(run.place, inputs)
            by_create_agent = (kwargs.get("metadata") or {}).get("ls_integration") == "langchain_create_agent"
            run.restarts_whole = kwargs.get("name") == "RunnableWithFallbacks" or (
                by_create_agent and run.place.node == "model"
            )

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **kwargs: Any) -> None:
        with self._lock:
            if (run := self._end(run_id)) and run.is_node:
                self._calls.written(run.place, outputs)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        with self._lock:
            if not (run := self._end(run_id)):
                return
            if is_control_flow(error):
                # A handoff leaves its graph as an exception that carries the `Command`.
                self._calls.written(run.place, error.args)
                _note_pause(run, error)
            elif run_id == run.tree.root and run.parent_id is None and is_failure(error):
                self._report_failure(run, error)

    def on_retriever_start(self, serialized: dict[str, Any], query: str, *, run_id: UUID, **kwargs: Any) -> None:
        self.on_chain_start(serialized, query, run_id=run_id, **kwargs)  # it may run a model

    def on_retriever_end(self, documents: Any, *, run_id: UUID, **kwargs: Any) -> None:
        self.on_chain_end(None, run_id=run_id)

    def on_retriever_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        with self._lock:
            self._end(run_id)

    def on_chat_model_start(
        self, serialized: dict[str, Any], messages: list[list[BaseMessage]], *, run_id: UUID, **kwargs: Any
    ) -> None:
        metadata, settings = kwargs.get("metadata") or {}, kwargs.get("invocation_params") or {}
        with self._lock:
            run = self._begin(run_id, kwargs)
            run.guarded = GUARDED in metadata
            self._calls.sent(run.place, messages[0])
            run.generation = Generation(self._recorder, run_id, run.place, messages[0], metadata, settings)
            if failed := run.tree.failures.pop(run.generation.retry_key, None):
                run.generation.retries(failed, output_discarded=run.restarts_whole)

    def on_llm_new_token(self, token: Any, *, run_id: UUID, chunk: Any = None, **kwargs: Any) -> None:
        if (run := self._runs.get(run_id)) and run.generation:
            run.generation.received(getattr(chunk, "message", None))

    def on_stream_event(self, event: Any, *, run_id: UUID, **kwargs: Any) -> None:
        # This way of streaming parses arguments strictly, so the reply keeps broken ones as they were.
        self.on_llm_new_token("", run_id=run_id)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **kwargs: Any) -> None:
        with self._lock:
            if not ((run := self._end(run_id)) and (generation := run.generation)):
                return
            first = next((each for choices in response.generations for each in choices), None)
            reply = getattr(first, "message", None) or AIMessage("")
            generation.completed(reply)
            if isinstance(reply, AIMessage):
                self._calls.asked(run.place, reply, generation.streamed_arguments, generation.id, guarded=run.guarded)
                run.tree.unclaimed[run.place.thread_key] = list(reply.tool_calls)

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        with self._lock:
            if not ((run := self._end(run_id)) and (generation := run.generation)):
                return
            if isinstance(error, Exception):
                generation.failed(error)
                run.tree.failures[generation.retry_key] = generation.id
                run.tree.raised.note(error, _ErrorSource(run.place, credentials=generation.credentials))
            else:
                generation.abandon()

    def on_tool_start(self, serialized: dict[str, Any], input_str: str, *, run_id: UUID, **kwargs: Any) -> None:
        tool, arguments = (serialized or {}).get("name") or "unknown", kwargs.get("inputs")
        with self._lock:
            run = self._begin(run_id, kwargs)
            asked = kwargs.get("tool_call_id") or _claim_call_id(run, tool, arguments)
            run.call_id = asked or str(run_id)
            run.inside = run.place.branch(f"{tool}:{run.call_id}")
            arguments = {"input": input_str} if arguments is None else arguments
            self._calls.started(run.place, run.call_id, tool, arguments, by_model=bool(asked))

    def on_tool_end(self, output: Any, *, run_id: UUID, **kwargs: Any) -> None:
        with self._lock:
            if not ((run := self._end(run_id)) and run.call_id):
                return
            message = next((each for each in tool_messages(output) if each.tool_call_id == run.call_id), output)
            if isinstance(message, ToolMessage):
                self._calls.answered(run.place, run.call_id, message.content, is_error=message.status == "error")
            elif not hasattr(output, "goto"):  # a `Command` with no message leaves the call unanswered
                self._calls.answered(run.place, run.call_id, "null" if output is None else output, is_error=False)

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        with self._lock:
            if not ((run := self._end(run_id)) and run.call_id):
                return
            if is_control_flow(error):
                _note_pause(run, error)
            else:
                self._calls.answered(run.place, run.call_id, error, is_error=True)
                run.tree.raised.note(error, _ErrorSource(run.place, run.call_id))

    def following(self, run_id: UUID) -> tuple[RunLocation, Calls, AbstractContextManager[Any]] | None:
        """For the middleware: an open run's place, the calls seen so far, and the lock to hold while using them."""
        run = self._runs.get(run_id)
        return (run.place, self._calls, self._lock) if run else None

    def _report_failure(self, root: _ChainRun, error: BaseException) -> None:
        place, call_id, credentials = next(iter(root.tree.raised.of(error)), _ErrorSource(root.place))
        text = (credentials or Credentials()).hide_in_error(f"{type(error).__name__}: {error}")
        self._recorder.run_failure(text, call_id=call_id, **place.envelope)
        if enclosing := current_run(place.conversation):
            enclosing.reported(error)

    def _begin(self, run_id: UUID, callback: Mapping[str, Any]) -> _ChainRun:
        parent_id, ambient = callback.get("parent_run_id"), var_child_runnable_config.get() or {}
        parent = self._runs.get(parent_id or run_id)
        # `with_fallbacks` reports its attempts as its siblings, and a run with its own callbacks has no parent.
        enclosing = self._runs.get(getattr(ambient.get("callbacks"), "parent_run_id", run_id))
        if enclosing and parent_id in (None, enclosing.parent_id):
            parent = enclosing
        outer = parent.inside if parent else RunLocation.outermost(self._recorder.envelope(), run_id)
        place = outer.child({**ambient.get("configurable", {}), **(callback.get("metadata") or {})})
        run = _ChainRun(
            parent.tree if parent else _Tree(run_id), parent_id, place, place, is_node=place.task != outer.task
        )
        run.restarts_whole = bool(parent and parent.restarts_whole)
        run.tree.open.add(run_id)
        self._runs[run_id] = run
        if len(self._runs) > MAX_OPEN_RUNS:
            self._abandon(next(iter(self._runs)))
        return run

    def _end(self, run_id: UUID) -> _ChainRun | None:
        if run := self._runs.pop(run_id, None):
            run.tree.open.discard(run_id)
            if run_id == run.tree.root:
                for left_open in list(run.tree.open):
                    self._abandon(left_open)
                # Only now is it known which calls of a paused round were answered all the same.
                for (_, call_id), place in run.tree.paused.items():
                    self._calls.waiting(place, call_id)
        return run

    def _abandon(self, run_id: UUID) -> None:
        if (run := self._end(run_id)) and run.generation:
            run.generation.abandon()


def _claim_call_id(run: _ChainRun, tool: str, arguments: Any) -> str | None:
    """Find the model's call by its tool and arguments, for a custom node that runs a tool without passing the id."""
    calls = run.tree.unclaimed.get(run.place.thread_key, [])
    for n, call in enumerate(calls):
        if (call["name"], call["args"]) == (tool, arguments):
            return calls.pop(n)["id"] or None
    return None


def _note_pause(run: _ChainRun, error: BaseException) -> None:
    """An interrupt holds up the tool that raised it, and the calls of its thread's latest reply."""
    if any(kind.__name__ == "GraphInterrupt" for kind in type(error).__mro__):
        thread = run.place.thread_key
        for call_id in filter(None, [run.call_id, *(call["id"] for call in run.tree.unclaimed.get(thread, ()))]):
            run.tree.paused[thread, call_id] = run.place
