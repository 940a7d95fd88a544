"""One result that is being fitted under the cap: its size, and the reduced versions to try."""

import json
import logging
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from toolwitness.guards.contents import as_json, value_of
from toolwitness.guards.notices import next_action, write_notice
from toolwitness.guards.reducers import SHAPES, Reducer, ReductionLimits, by_shape, short_values, widest_limits
from toolwitness.recorder.encoding import encode

log = logging.getLogger("toolwitness.guards")

_GENERIC = "by_shape"
_STRIPPING = "short_values"


class ReducedText(NamedTuple):
    text: str
    notice: dict[str, Any]
    reducer: str
    generic: bool
    tokens: int | None
    weight: int  # tokens, or bytes where there is no count


@dataclass(eq=False)
class Candidate:
    text: str
    cap: int
    counter: Callable[[str], int] | None
    reducer: Reducer | None
    is_error: bool
    source_truncated: bool | None
    can_read_files: bool
    spill: dict[str, Any] | None = None
    tokens: int | None = None
    count_error: str | None = None
    reason: Literal["single_result_overflow", "round_total_overflow"] = "single_result_overflow"
    reduction: ReducedText | None = None

    def __post_init__(self) -> None:
        self._bytes = len(self.text.encode())

    @property
    def weight(self) -> int:
        """The original's tokens, or its bytes as an upper bound.

        It is 0 if counting failed, so that no total includes it.
        """
        if self.count_error:
            return 0
        return self._bytes if self.tokens is None else self.tokens

    @property
    def delivered(self) -> int:
        return self.reduction.weight if self.reduction else self.weight

    def count(self) -> None:
        if self.tokens is None and not self.count_error:
            self.tokens, self.count_error = self._count(self.text)

    def reduce_to_stub(self) -> bool:
        """Replace the result with a stub: only the notice and the original's size.

        Return False if the stub is no smaller than the original, or is itself over the cap.
        """
        stub = self._attempt(_STRIPPING, "stripped", None)
        if self._fits(stub, self.cap):
            self.reduction = stub
        return self.reduction is not None

    def grow(self, spare: int) -> int:
        """Swap the stub for the fullest version that needs at most `spare` more tokens. Returns how many it took."""
        stub = self.delivered
        for attempt in self._attempts(stub + spare) if spare > 0 else ():
            # Other results were reduced on the basis of the stub's size. A smaller version could make that needless.
            if attempt.weight >= stub and self._fits(attempt, stub + spare):
                self.reduction = attempt
                break
        return self.delivered - stub

    def _fits(self, attempt: ReducedText, room: int) -> bool:
        return len(attempt.text) < len(self.text) and attempt.weight <= room and attempt.weight < self.weight

    def _attempts(self, room: int) -> Iterator[ReducedText]:
        used_own_reducer = False
        if self.reducer:
            name = str(getattr(self.reducer, "__name__", type(self.reducer).__name__))
            try:
                for level in ("preview", "skeleton"):
                    if (kept := self.reducer(value_of(self.text), level)) is not None:
                        used_own_reducer = True
                        plain = json.loads(encode(kept), parse_constant=str)
                        yield self._attempt(name, level, plain)._replace(generic=False)
            except Exception as error:
                used_own_reducer = True
                log.warning("The reducer %s raised %s, so only short values are kept.", name, type(error).__name__)
        value = value_of(self.text)
        if not used_own_reducer:
            yield from self._by_shape(value, room)
        values = list(short_values(value).items())
        while values:
            yield self._attempt(_STRIPPING, "stripped", dict(values))
            values = values[: len(values) // 2]

    def _by_shape(self, value: Any, room: int) -> Iterator[ReducedText]:
        """Longest first: the widest preview whose bytes prove that it fits, and the fixed shapes.

        A count may show that a fixed shape fits although its bytes do not.
        """

        def written(limits: ReductionLimits) -> str:
            return self._write(limits.level, by_shape(value, limits))[0]

        def provably_fits(limits: ReductionLimits) -> bool:
            text = written(limits)
            return len(text) < len(self.text) and len(text.encode()) <= min(room, self.weight - 1)

        widest = widest_limits(room, provably_fits)
        for limits in sorted(filter(None, (widest, *SHAPES)), key=lambda limits: -len(written(limits))):
            yield self._attempt(_GENERIC, limits.level, by_shape(value, limits))

    def _attempt(self, reducer: str, level: str, kept: Any) -> ReducedText:
        text, notice = self._write(level, kept)
        tokens, _ = self._count(text)
        return ReducedText(text, notice, reducer, True, tokens, len(text.encode()) if tokens is None else tokens)

    def _write(self, level: str, kept: Any) -> tuple[str, dict[str, Any]]:
        readable = self.can_read_files and self.spill is not None
        notice = write_notice(
            tokens=self.weight,
            counted=self.tokens is not None,
            cap=self.cap,
            level=level,
            reason=self.reason,
            action=next_action(self.reason, file_is_readable=readable, is_error=self.is_error),
            spill=self.spill,
        )
        shown = {"original_chars": len(self.text), "source_truncated": self.source_truncated, "result": kept}
        text = as_json({"notice": notice} | {name: value for name, value in shown.items() if value is not None})
        return text, notice

    def _count(self, text: str) -> tuple[int | None, str | None]:
        if self.counter is None:
            return None, None
        try:
            tokens = operator.index(self.counter(text))
        except Exception as error:
            return None, f"{type(error).__name__}: {error}"
        return (tokens, None) if tokens >= 0 else (None, f"the counter returned {tokens}")
