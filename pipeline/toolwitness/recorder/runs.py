"""Reports the exception that ends a run, once, with the tool call that raised it."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextvars import ContextVar
from typing import Generic, TypeVar, cast

from toolwitness.recorder.context import ContextValue
from toolwitness.recorder.events import Envelope, EventMethods, FailureFields

T = TypeVar("T")

# An exception keeps its frames alive, and the one that ends a run is among the latest.
_ERRORS_REMEMBERED = 64

RUN: ContextVar["AgentRun | None"] = ContextVar("toolwitness_run", default=None)


def is_control_flow(error: BaseException) -> bool:
    """LangGraph's interrupts and handoffs. Known by name, since LangGraph need not be installed."""
    return any(kind.__name__ == "GraphBubbleUp" for kind in type(error).__mro__)


def is_failure(error: BaseException) -> bool:
    """False for a cancellation, an exit or a pause."""
    if isinstance(error, BaseExceptionGroup):
        return any(map(is_failure, error.exceptions))
    return isinstance(error, Exception) and not isinstance(error, CancelledError) and not is_control_flow(error)


class ErrorSources(Generic[T]):
    """Where the latest exceptions were raised."""

    def __init__(self) -> None:
        self._noted: deque[tuple[BaseException, T]] = deque(maxlen=_ERRORS_REMEMBERED)

    def note(self, error: BaseException, source: T) -> None:
        self._noted.append((error, source))

    def of(self, error: BaseException) -> list[T]:
        """The sources of this exception and of those that it wraps, earliest first."""
        wrapped = {id(each) for each in _unwrapped(error, set())}
        return [source for noted, source in self._noted.copy() if id(noted) in wrapped]


class AgentRun:
    """The context of `Recorder.run`. Within another run of its conversation it does nothing: that one may recover."""

    def __init__(self, recorder: EventMethods, where: Envelope) -> None:
        self._recorder, self._where = recorder, where
        self._sources: ErrorSources[FailureFields | None] = ErrorSources()

    def __enter__(self) -> None:
        self._outermost = current_run(self._where["conversation"]) or self
        self._context = ContextValue(RUN, self._outermost)
        self._context.__enter__()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._context.__exit__()
        if error is not None and self._outermost is self and is_failure(error):
            sources = [*self._sources.of(error), cast(FailureFields, self._where)]
            if (fields := sources[0]) and None not in sources:
                self._recorder.run_failure(error, **fields)

    def raised(self, error: BaseException, call: FailureFields) -> None:
        self._sources.note(error, call)

    def reported(self, error: BaseException) -> None:
        """An integration has reported this exception as a failed run."""
        self._sources.note(error, None)


def current_run(conversation: object) -> AgentRun | None:
    run = RUN.get()
    return run if run and str(run._where["conversation"]) == str(conversation) else None


def _unwrapped(error: BaseException | None, seen: set[int]) -> Iterator[BaseException]:
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        for member in error.exceptions if isinstance(error, BaseExceptionGroup) else ():
            yield from _unwrapped(member, seen)
        error = error.__cause__
