"""Context variables that hold the running code's conversation, thread, round and call id."""

from collections.abc import Mapping
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

ENVELOPE: ContextVar[Mapping[str, Any]] = ContextVar("toolwitness")
CALL_ID: ContextVar[str | None] = ContextVar("toolwitness_call", default=None)


class ContextValue:
    """Sets a context variable inside a `with`.

    It is a class because `contextmanager` assigns to an exception that passes through it, which fails on a frozen one.
    """

    def __init__(self, variable: ContextVar[Any], value: Any) -> None:
        self._variable, self._value = variable, value

    def __enter__(self) -> None:
        self._token = self._variable.set(self._value)

    def __exit__(self, *exception: object) -> None:
        with suppress(ValueError, RuntimeError):  # a generator may be finished in another task than it began in
            self._variable.reset(self._token)


def within(**place: Any) -> ContextValue:
    return ContextValue(ENVELOPE, {name: value for name, value in place.items() if value is not None})
