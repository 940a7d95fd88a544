"""Text with its JSON escapes resolved, however deeply it is nested, and the way back to the bytes as they came.

How many backslashes an escape has is ignored. So a value reads the same in an event, in a call's arguments, and in a
span that holds those arguments, and text that is not JSON at all can be read too.
"""

import re
from bisect import bisect_right
from functools import lru_cache
from itertools import accumulate

_BACKSLASHES = rb"\\(?:\\|u005[cC])*+"
_ESCAPE_FORM = _BACKSLASHES + rb'(?:u[0-9a-fA-F]{4}|[nrtbf/"])?'
ESCAPE = re.compile(b"(%b)" % _ESCAPE_FORM)
_ESCAPE_OR_ZERO = re.compile(rb"(%b|\x00++)" % _ESCAPE_FORM)  # without its zero bytes, most UTF-16 reads as ASCII
_OUTSIDE_ESCAPES = re.compile(rb"[^\\]{6}")
_LETTERS = dict(zip(b'nrtbf/"', b'\n\r\t\b\f/"', strict=True))
_BLOCK = 2**16  # bytes; it bounds the memory that a text full of escapes takes
_BASE64 = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/_-"
_BLOB = 128  # characters of base64 around a match, from which on it is taken for chance

Span = tuple[int, int]
Edit = tuple[int, int, bytes]  # the start and end of what is replaced, and its replacement


class Unescaped:
    def __init__(self, raw: bytes) -> None:
        self.raw = raw
        self._escape = _ESCAPE_OR_ZERO if b"\0" in raw else ESCAPE
        self._cuts = [0]
        while found := _OUTSIDE_ESCAPES.search(raw, self._cuts[-1] + _BLOCK):
            self._cuts.append(found.end())
        self._cuts.append(len(raw))
        blocks = [b"".join(self._parts(n)[1]) for n in range(len(self._cuts) - 1)]
        self.text = b"".join(blocks)
        self._starts = list(accumulate(map(len, blocks[:-1]), initial=0))
        self._mapped: tuple[int, list[int], list[int]] = -1, [], []

    def raw_offset(self, offset: int) -> int:
        """Quick if offsets are asked for in order."""
        block = bisect_right(self._starts, offset) - 1
        if self._mapped[0] != block:
            raw, plain = self._parts(block)
            self._mapped = (
                block,
                list(accumulate(map(len, raw[:-1]), initial=self._cuts[block])),
                list(accumulate(map(len, plain[:-1]), initial=self._starts[block])),
            )
        _, raw_starts, starts = self._mapped
        part = bisect_right(starts, offset) - 1
        return raw_starts[part] + (0 if part % 2 else offset - starts[part])

    def _parts(self, block: int) -> tuple[list[bytes], list[bytes]]:
        """Text and escapes in turn: as they came, and resolved."""
        raw = self._escape.split(self.raw[self._cuts[block] : self._cuts[block + 1]])
        plain = raw.copy()
        plain[1::2] = map(_resolved, [escape[-6:] for escape in raw[1::2]])
        return raw, plain


def is_in_base64(text: bytes, start: int, end: int) -> bool:
    """Images and the signatures of thinking blocks must stay as they are."""
    if text[start:end].strip(_BASE64):
        return False
    before, after = text[max(start - _BLOB, 0) : start], text[end : end + _BLOB]
    return len(before) - len(before.rstrip(_BASE64)) + len(after) - len(after.lstrip(_BASE64)) >= _BLOB


@lru_cache(maxsize=2**14)
def _resolved(ending: bytes) -> bytes:
    if ending[-5:-4] == b"u" and ending[-4:].isalnum() and b"005c" not in ending.lower():
        return chr(int(ending[-4:], 16)).encode(errors="surrogatepass")
    if ending[-1] in _LETTERS:
        return bytes([_LETTERS[ending[-1]]])
    return b"\\" if ending[-1] else b""
