"""Finds where JSON values end in a stream, without parsing them and without holding more than one."""

import re
from collections.abc import Iterator
from typing import BinaryIO, TypeAlias

from toolwitness.events.record import MAX_EVENT_BYTES

# The line on which it starts, and its bytes; None in their place when it is over the size limit.
Frame: TypeAlias = tuple[int, bytes | None]

_CHUNK = 2**18
# Far past the limit on nesting, following brackets one by one only delays the refusal: the value ends with its line.
_DEEPEST_FOLLOWED = 10_000

# A string left open ends with its line, so that one lost quote does not turn the rest inside out.
_STRING = rb'"[^"\\\n]*+(?:\\.?[^"\\\n]*+)*+"?'
_TO_BRACKETS = re.compile(rb'[^"\[\]{}]*+(?:%b[^"\[\]{}]*+)*+(?:([\[{]+)|([\]}]+))?' % _STRING)
_TO_NEXT_ELEMENT = re.compile(rb'[^",\]\r\n]*+(?:%b[^",\]\r\n]*+)*+' % _STRING)
_TO_LINE_END = re.compile(rb"[^\r\n]*")
_TO_NEXT_DOCUMENT = re.compile(rb".*?(?=\n[\[{]|\Z)", re.DOTALL)
_BETWEEN_VALUES = re.compile(rb"[\s,]*+(?:\xef\xbb\xbf)?")
_OPENED = 1  # the group of _TO_BRACKETS


class Scanner:
    """Reads `head`, and then the rest of `stream`."""

    def __init__(self, head: bytes, stream: BinaryIO | None = None, line: int = 1) -> None:
        self._buffer = head
        self._stream = stream
        self._at = 0
        self._line = line

    def peek(self, size: int) -> bytes:
        while len(self._buffer) - self._at < size and self._fill():
            pass
        return self._buffer[self._at : self._at + size]

    def next_value(self) -> bytes:
        """Move to the next value and give its first byte, or nothing at the end."""
        while True:
            self._advance(self._match(_BETWEEN_VALUES, self._at).end())
            if self._at < len(self._buffer) or not self._fill():
                return self._buffer[self._at : self._at + 1]

    def values(self) -> Iterator[Frame]:
        while self.next_value():
            yield self.take_value()

    def take_value(self) -> Frame:
        """The object or array that starts here; of anything else, the rest of its line."""
        return self._take(_TO_BRACKETS if self._buffer[self._at] in b"[{" else _TO_LINE_END)

    def take_until_document(self) -> Frame:
        """Everything up to the next line that opens an object or array in its first column."""
        return self._take(_TO_NEXT_DOCUMENT)

    def elements(self) -> Iterator[Frame]:
        """The elements of the array that starts here."""
        self._at += 1
        while (first := self.next_value()) not in b"]":
            yield self._take(_TO_BRACKETS if first in b"[{" else _TO_NEXT_ELEMENT)
        self._at += len(first)

    def _take(self, pattern: re.Pattern[bytes]) -> Frame:
        line, end, depth, oversize = self._line, self._at, 0, False
        while True:
            found = self._match(pattern, end)
            if group := found.lastindex:
                start, end = found.span(group)
                depth += end - start if group == _OPENED else start - end
                if depth <= 0:
                    end += depth  # the run of closing brackets may go on past this value
                    break
                if depth > _DEEPEST_FOLLOWED:
                    pattern = _TO_LINE_END
            elif found.end() < len(self._buffer) or self._stream is None:
                end = found.end()
                break
            else:
                if oversize or len(self._buffer) - self._at > MAX_EVENT_BYTES:
                    oversize = True
                    self._forget(end)
                    end = 0
                end -= self._at
                self._fill()
        text = None if oversize or end - self._at > MAX_EVENT_BYTES else self._buffer[self._at : end]
        self._advance(end)
        return line, text

    def _forget(self, scanned: int) -> None:
        """Drop the buffer, but for what says that it ended inside a string or an escape."""
        self._advance(len(self._buffer))
        tail = self._buffer[max(scanned, self._buffer.rfind(b"\n")) :].replace(b"\\\\", b"").replace(b'\\"', b"")
        in_string = tail.count(b'"') % 2
        self._buffer, self._at = (b'"\\' if tail.endswith(b"\\") else b'"') if in_string else b"", 0

    def _fill(self) -> bool:
        """Read on, and move what is not yet taken to the buffer's start."""
        if self._stream is None:
            return False
        held = len(self._buffer) - self._at
        # Doubling keeps the total linear, although a long string is scanned again after each read.
        more = self._stream.read(max(_CHUNK, min(held, MAX_EVENT_BYTES - held)))
        self._buffer, self._at = self._buffer[self._at :] + more, 0
        if not more:
            self._stream = None
        return bool(more)

    def _advance(self, end: int) -> None:
        self._line += self._buffer.count(b"\n", self._at, end)
        self._at = end

    def _match(self, pattern: re.Pattern[bytes], at: int) -> re.Match[bytes]:
        found = pattern.match(self._buffer, at)
        assert found, "every pattern here matches the empty text"
        return found
