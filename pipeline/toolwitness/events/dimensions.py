"""What findings can be told apart by, beyond their agent and tool: release, environment, user and labels."""

from collections.abc import Mapping
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from toolwitness.events.bounds import shortened
from toolwitness.events.values import as_text

MAX_LABELS = 32  # further ones are in the event, but not on its findings

_NAMED = ("release", "environment", "user")


class Dimensions(NamedTuple):
    release: str | None = None
    environment: str | None = None
    user: str | None = None
    labels: Mapping[str, str] = {}  # the others

    def over(self, defaults: "Dimensions") -> "Dimensions":
        named = self.release or defaults.release, self.environment or defaults.environment, self.user or defaults.user
        return Dimensions(*named, {**defaults.labels, **self.labels})


NO_DIMENSIONS = Dimensions()


def dimensions_of(labels: Mapping[str, Any] | None) -> Dimensions:
    """A label counts if its value is text, a number or a boolean."""
    if not labels:
        return NO_DIMENSIONS
    named = ((name, labels.get(name)) for name in _NAMED)
    others = islice((pair for pair in labels.items() if pair[0] not in _NAMED and _counts(pair[1])), MAX_LABELS)
    pairs = ((name, value) for name, value in (*named, *others) if _counts(value))
    return _shared(tuple((shortened(name), shortened(as_text(value))) for name, value in pairs))


def _counts(value: Any) -> bool:
    return isinstance(value, str | int | float) and value != ""


@lru_cache(1024)
def _shared(pairs: tuple[tuple[str, str], ...]) -> Dimensions:
    """One object for the many events that have the same labels."""
    labels = dict(sorted(pairs))
    return Dimensions(labels.pop("release", None), labels.pop("environment", None), labels.pop("user", None), labels)
