"""Running a tool so that its call always gets a result."""

import asyncio
import inspect
from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any

from toolwitness.dialects.fields import decoded
from toolwitness.dialects.shape import Call
from toolwitness.guards.fitting import ToolOutput
from toolwitness.history.reading.arguments import argument_fault
from toolwitness.recorder import Recorder


def run_tool(
    function: Callable[..., Any],
    arguments: str | Mapping[str, Any] | None,
    *,
    call_id: str,
    tool: str | None = None,
    cut_off: bool = False,
    recorder: Recorder | None = None,
    record_result: bool = False,
) -> ToolOutput:
    """Call `function` with the model's arguments as keywords. Set `record_result` if `fit_round` will not get it."""
    run = _ToolGuard(function, arguments, call_id, tool, recorder, record_result)
    if refusal := run.refusal(cut_off):
        return run.output(refusal, is_error=True)
    try:
        content = run.start()
    except Exception as error:
        return run.failure(error)
    if inspect.iscoroutine(content):
        content.close()
    if inspect.isawaitable(content) or inspect.isasyncgen(content):
        raise TypeError(f"The tool {run.tool} is asynchronous; run it with arun_tool.")
    return run.output(content)


async def arun_tool(
    function: Callable[..., Any],
    arguments: str | Mapping[str, Any] | None,
    *,
    call_id: str,
    tool: str | None = None,
    cut_off: bool = False,
    recorder: Recorder | None = None,
    record_result: bool = False,
) -> ToolOutput:
    """As `run_tool`. A function that is not asynchronous runs in a thread."""
    run = _ToolGuard(function, arguments, call_id, tool, recorder, record_result)
    if refusal := run.refusal(cut_off):
        return run.output(refusal, is_error=True)

    def start() -> Any:
        try:
            return run.start()
        except StopIteration as error:  # a future cannot hold StopIteration
            raise RuntimeError("the tool raised StopIteration") from error

    try:
        content = start() if inspect.iscoroutinefunction(function) else await asyncio.to_thread(start)
        content = await content if inspect.isawaitable(content) else content
        content = [piece async for piece in content] if inspect.isasyncgen(content) else content
    except Exception as error:
        return run.failure(error)
    return run.output(content)


class _ToolGuard:
    def __init__(
        self,
        function: Callable[..., Any],
        arguments: Any,
        call_id: str,
        tool: str | None,
        recorder: Recorder | None,
        record_result: bool,
    ) -> None:
        self.tool: str = tool or str(getattr(function, "__name__", type(function).__name__))
        self._function, self._call_id = function, call_id
        self._arguments = dict(arguments) if isinstance(arguments, Mapping) else arguments
        self._result_recorder = recorder if record_result else None
        if recorder:
            recorder.tool_call(call_id, self.tool, self._arguments)

    def refusal(self, cut_off: bool) -> str | None:
        wrong = argument_fault(Call((), self._call_id, self.tool, self._arguments))
        if cut_off:
            wrong = "may be incomplete, because the reply was cut at its length limit"
        elif not wrong and isinstance(text := decoded(self._arguments), str) and text.strip() not in ("", "null"):
            wrong = "are not JSON"  # `argument_fault` lets text with a logger's truncation mark through
        return wrong and f"The tool was not run: its arguments {wrong}. Call it again with a whole JSON object."

    def start(self) -> Any:
        """Call the tool with a copy of the arguments: they are part of the history, and it may change them."""
        arguments = decoded(self._arguments)
        content = self._function(**(deepcopy(arguments) if isinstance(arguments, dict) else {}))
        return list(content) if inspect.isgenerator(content) else content  # it runs, and can fail, only when read

    def failure(self, error: Exception) -> ToolOutput:
        return self.output(f"{type(error).__name__}: {error}", is_error=True)

    def output(self, content: Any, *, is_error: bool = False) -> ToolOutput:
        if self._result_recorder:
            self._result_recorder.tool_result(self._call_id, "null" if content is None else content, is_error=is_error)
        return ToolOutput(call_id=self._call_id, tool=self.tool, content=content, is_error=is_error)
