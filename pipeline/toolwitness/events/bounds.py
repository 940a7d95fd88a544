"""Limits that keep one event cheap to process: on the length of names, and on the number of JSON containers."""

import re
from hashlib import sha256
from sys import intern
from typing import Any, TypeVar, cast

from toolwitness.events.models import EVENT_MODELS, MAX_NAME_CHARS, Event, RoutingConfig

MAX_PARTS = 500_000  # objects and arrays in one JSON text; each can take hundreds of bytes once parsed
MAX_FALLBACKS = 10_000
MAX_PATTERNS = 200
MAX_COMPARISONS = 250_000

Text = TypeVar("Text", bound=str | None)

_STRING = re.compile(rb'"[^"\\]*+(?:\\.?[^"\\]*+)*+"?')
_NAMES = ("agent", "thread", "round", "call_id", "tool", "reducer", "level", "provider", "model", "gateway", "adapter")
_NAMES_BY_TYPE = {
    kind: tuple(name for name in (*_NAMES, "retry_of", "draft", "key", "name") if name in model.model_fields)
    for kind, model in EVENT_MODELS.items()
}


def shortened(name: Text) -> Text:
    """Shorten a long name, since it may be repeated in any number of findings. A digest keeps long names distinct."""
    if name is None or len(name) <= MAX_NAME_CHARS:
        return name
    return cast(Text, f"{name[:200]}--{sha256(name.encode()).hexdigest()[:16]}")


def interned(name: str) -> str:
    """Shortened, and held in memory once however often it comes."""
    return intern(str(shortened(name)))  # which refuses a subclass


def shorten_names(event: Event) -> None:
    fields = event.__dict__
    for key in _NAMES_BY_TYPE[event.type]:
        if (name := fields[key]) and len(name) > MAX_NAME_CHARS:
            fields[key] = shortened(name)


def has_too_many_parts(text: bytes, most: int = MAX_PARTS) -> bool:
    """Whether the text has more than `most` objects and arrays. It counts brackets outside strings, without parsing."""
    if len(text) <= most or (parts := text.count(b"{") + text.count(b"[")) <= most:
        return False
    for string in _STRING.finditer(text):
        parts -= text.count(b"{", *string.span()) + text.count(b"[", *string.span())
    return parts > most


def is_deeper_than(value: Any, levels: int) -> bool:
    """Whether a parsed value has more than this many levels of objects and arrays."""
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(levels):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return False
    return True


def too_many_parts_in(text: str) -> bool:
    """Apply the limit on parts to JSON held inside a string, which the check of the whole record skips."""
    return len(text) > MAX_PARTS and has_too_many_parts(text.encode())


def config_excess(config: RoutingConfig) -> str | None:
    """Describe the limit that the config exceeds, or return None.

    There are limits because each fallback becomes a finding, and is compared with every model that the key may use.
    """
    if sum(map(len, config.fallbacks.values())) > MAX_FALLBACKS:
        return f"{MAX_FALLBACKS:,} fallbacks"
    allowed, groups = config.allowed_models or [], config.access_groups or {}
    targets = set().union(*config.fallbacks.values())
    names = [(config.aliases or {}).get(target, target) for target in targets] + list(targets)
    served = sum(len((config.provider_models or {}).get(name, ())) for name in names)
    entries = len(allowed) + sum(len(groups.get(entry, ())) for entry in allowed)
    if (len(targets) + served) * max(entries, 1) > MAX_COMPARISONS:
        return f"{MAX_COMPARISONS:,} comparisons of a fallback with an allowed model"
    patterns = {name for entry in set(allowed) for name in (entry, *groups.get(entry, ())) if "*" in name}
    return f"{MAX_PATTERNS} patterns of allowed models" if len(patterns) > MAX_PATTERNS else None
