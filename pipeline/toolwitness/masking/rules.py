"""What to mask. This module is light, so that settings can be checked without loading the engine."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

KINDS = ("secrets", "cards", "emails")
SHORTEST_KEY = 16


class MaskingError(ValueError):
    """Masking cannot be set up as asked. The message never quotes a key or a pattern."""


@dataclass(frozen=True)
class MaskRules:
    kinds: tuple[str, ...] = ()
    patterns: Mapping[str, str] = field(default_factory=dict, repr=False)  # the operator's own, by name
    key: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not all(re.fullmatch("[a-z][a-z0-9_-]{0,31}", name) for name in self.patterns):
            raise MaskingError("A name in mask_patterns must be up to 32 lower-case letters, digits, _ or -.")
        if self.key is not None and len(self.key) < SHORTEST_KEY:
            raise MaskingError(f"mask_key needs at least {SHORTEST_KEY} characters; try `openssl rand -hex 32`.")

    @property
    def is_on(self) -> bool:
        return bool(self.kinds or self.patterns)


def kinds_in(given: str | Iterable[str]) -> tuple[str, ...]:
    """From a list, or from text with commas. Brackets and quotes are dropped, so that a variable may hold JSON."""
    text = given if isinstance(given, str) else ",".join(given)
    names = set(re.findall(r"""[^\s,\[\]"']+""", text.lower()))
    if unknown := names.difference(KINDS):
        raise MaskingError(f"There is no kind {min(unknown)[:40]!r} to mask. The kinds are {', '.join(KINDS)}.")
    return tuple(kind for kind in KINDS if kind in names)
