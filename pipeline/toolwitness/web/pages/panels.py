"""A panel: one part of a finding's evidence."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from toolwitness.web.pages.passages import Passage
from toolwitness.web.pages.transcript import Entry


class TokenBar(NamedTuple):
    label: str
    tokens: int
    note: str = ""
    marked: bool = False


@dataclass
class Panel:
    title: str
    note: str = ""
    passages: Sequence[Passage] = ()  # side by side
    entries: Sequence[Entry] = ()
    bars: Sequence[TokenBar] = ()
    cap: int = 0
    first: int = 0  # the number of its first passage among the finding's, by which one is opened in full

    def percent(self, tokens: int) -> str:
        return f"{96 * tokens / max(1, self.cap, *(bar.tokens for bar in self.bars)):.2f}%"
