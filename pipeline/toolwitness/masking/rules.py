"""What to mask. This module is light, so that settings can be checked without loading the engine."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from toolwitness.errors import UserError

CREDENTIALS = "credentials"  # masked unless the setting is NONE
KEYED_KINDS = ("secrets", "cards", "emails")
KINDS = (CREDENTIALS, *KEYED_KINDS)
NONE = "none"
SHORTEST_KEY = 16


class MaskingError(UserError, ValueError):
    """Masking cannot be set up as asked. The message never quotes a key or a pattern."""


@dataclass(frozen=True)
class MaskRules:
    """What is masked beside credentials."""

    kinds: tuple[str, ...] = ()
    patterns: Mapping[str, str] = field(default_factory=dict, repr=False)  # the operator's own, by name
    key: str | None = field(default=None, repr=False)

    @property
    def needs_key(self) -> bool:
        return bool(self.kinds or self.patterns)


@dataclass(frozen=True)
class MaskSettings:
    """What the user has set. What is not set comes from the store."""

    kinds: tuple[str, ...] = ()
    patterns: Mapping[str, str] | None = field(default=None, repr=False)
    key: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not all(re.fullmatch("[a-z][a-z0-9_-]{0,31}", name) for name in self.patterns or ()):
            raise MaskingError("A name in mask_patterns must be up to 32 lower-case letters, digits, _ or -.")
        if self.key is not None and len(self.key) < SHORTEST_KEY:
            raise MaskingError(f"mask_key needs at least {SHORTEST_KEY} characters; try `openssl rand -hex 32`.")

    @property
    def is_off(self) -> bool:
        return NONE in self.kinds

    def over(self, earlier: MaskRules) -> MaskRules:
        """The earlier rules, changed only where something is set."""
        if self.is_off:
            return MaskRules(key=self.key)
        return MaskRules(
            kinds=tuple(kind for kind in self.kinds or earlier.kinds if kind in KEYED_KINDS),
            patterns=earlier.patterns if self.patterns is None else self.patterns,
            key=self.key,
        )


def kinds_in(given: str | Iterable[str]) -> tuple[str, ...]:
    """From a list, or from text with commas. Brackets and quotes are dropped, so that a variable may hold JSON."""
    text = given if isinstance(given, str) else ",".join(given)
    names = set(re.findall(r"""[^\s,\[\]"']+""", text.lower()))
    if unknown := names.difference(KINDS, [NONE]):
        raise MaskingError(
            f"There is no kind {min(unknown)[:40]!r} to mask. The kinds are {', '.join(KINDS)}; {NONE} masks nothing."
        )
    if NONE in names and len(names) > 1:
        raise MaskingError(f"{NONE} turns masking off, so no kind can be named beside it.")
    return tuple(kind for kind in (*KINDS, NONE) if kind in names)
