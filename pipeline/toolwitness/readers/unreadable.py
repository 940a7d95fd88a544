"""Whose an unreadable original is. It may be cut anywhere, or not be JSON, so this goes by its text."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from toolwitness.events.bounds import shortened
from toolwitness.readers.otlp.conventions import ANY

_QUOTE = r"""\\{0,7}+["']"""  # in JSON that is inside a string too
_IS = rf"(?:{_QUOTE})?\s*+[:=]\s*+"
_VALUE = rf"""(?:(?P<quote>{_QUOTE})(?P<text>(?:(?!(?P=quote))(?:\\.|[^\\])){{0,4096}}+)(?P<closed>(?P=quote))?
    |(?P<bare>[\w.@+-]{{1,4096}}+)(?P<ended>.)?)"""


def _values_after(label: str, attributes: tuple[str, ...]) -> re.Pattern[str]:
    attribute = rf"""["'](?:{"|".join(map(re.escape, attributes))})["']\s*+,\s*+["']value{_IS}\{{\s*+["']\w++{_IS}"""
    return re.compile(f"(?:{label}{_IS}|{attribute}){_VALUE}", re.IGNORECASE | re.DOTALL | re.VERBOSE)


USER = _values_after(rf"labels{_IS}\{{[^{{}}]{{0,8192}}?{_QUOTE}user", ANY.user)
PERHAPS_USER = _values_after(r"user(?:[._\ -]?id)?", ANY.user)  # a tool's argument may have such a name too
CONVERSATION = _values_after(r"""["']conversation""", ANY.conversation)


class Name(NamedTuple):
    text: str
    is_whole: bool  # if not, the original ends within it

    def may_be(self, name: str) -> bool:
        return self.text == name or (not self.is_whole and name.startswith(self.text))


def names_in(original: bytes, kind: re.Pattern[str]) -> Iterator[Name]:
    """`kind` is one of the patterns above."""
    # UTF-16 that was taken for UTF-8 has a zero beside each Latin letter.
    for match in kind.finditer(original.replace(b"\0", b"").decode(errors="replace").rstrip()):
        if text := match["bare"] or _unescaped(match["text"], times=len(match["quote"]).bit_length()):
            yield Name(shortened(text), is_whole=bool(match["closed"] or match["ended"]))


def _unescaped(text: str, times: int) -> str:
    for _ in range(times):
        try:
            text = json.loads(f'"{text}"', strict=False)
        except ValueError:
            break
    return text
