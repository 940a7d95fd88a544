"""The attributes of a span or log record as plain values, and the signs that a limit has cut them."""

import json
from collections.abc import Iterable
from functools import cached_property
from hashlib import sha256
from typing import Any

import orjson

from toolwitness.dialects.fields import Json, identifier, mapping, objects, sequence
from toolwitness.events.bounds import too_many_parts_in
from toolwitness.history.reading.raw_messages import MessageList

REDACTED = "__REDACTED__"  # OpenInference's placeholder, which the checks know as a logger's damage

LENGTH_LIMIT = (
    "The telemetry was cut short. Raise or unset OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT and "
    "OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT in the agent's environment."
)

_SHORTEST_LIMIT = 32  # names and ids are often of equal length, so shorter values are no sign
_JSON_STARTS = ('{"', "[{", '["')
# Always JSON that the instrumentation wrote itself, if they start like it.
_SERIALISED = ("input.value", "output.value", "llm.invocation_parameters", "gen_ai.tool.definitions")


def plain(value: Any) -> Any:
    """What an AnyValue holds."""
    if not isinstance(value, dict):
        return value
    if "stringValue" in value:
        return value["stringValue"]
    if "kvlistValue" in value:
        return plain_pairs(mapping(value["kvlistValue"]).get("values"))
    if "arrayValue" in value:
        return [plain(each) for each in sequence(mapping(value["arrayValue"]).get("values"))]
    if isinstance(digits := value.get("intValue"), str) and digits.removeprefix("-").isdecimal() and len(digits) < 20:
        return int(digits)
    return next(iter(value.values()), None)


def plain_pairs(pairs: Any) -> Json:
    return {
        pair["key"]: plain(pair.get("value"))
        for pair in sequence(pairs)
        if isinstance(pair, dict) and isinstance(pair.get("key"), str)
    }


def ends_early(text: str) -> bool:
    """Whether this is the beginning of JSON, and sound as far as it goes."""
    if too_many_parts_in(text):
        return False
    try:
        json.loads(text)
    except json.JSONDecodeError as error:
        # The fault is reported where the unfinished word or escape begins.
        return error.msg.startswith("Unterminated") or (error.pos >= len(text) - 6 and error.msg != "Extra data")
    except (ValueError, RecursionError):
        return False
    return False


class Attributes:
    """It also collects, as they are read, what to change so that nothing is missing from them."""

    def __init__(self, values: Json, in_events: list[Any] | None = None) -> None:
        self.values = values
        self._in_events = in_events or []  # a length limit cuts those values too
        self.remedy: str | None = None

    def first(self, *keys: str) -> Any:
        for key in keys:
            if (value := self.values.get(key)) is not None:
                return value
        return None

    def name(self, *keys: str) -> str | None:
        for key in keys:
            if key in self.values and (name := identifier(self.values[key])):
                return name
        return None

    def lacks(self, remedy: str) -> None:
        self.remedy = self.remedy or remedy

    def indexed(self, prefix: str) -> Json:
        """`prefix.0.a.b` as {"0": {"a": {"b": …}}}."""
        return _tree((key[len(prefix) :], value) for key, value in self.values.items() if key.startswith(prefix))

    def indexed_messages(self, prefix: str) -> tuple[MessageList, bool]:
        """The messages `prefix.0.…`, `prefix.1.…` and so on, and whether an index is missing."""
        groups: dict[str, list[tuple[str, Any]]] = {}
        for key, value in self.values.items():
            if key.startswith(prefix):
                index, dot, rest = key[len(prefix) :].partition(".")
                groups.setdefault(index, []).append((f"message{dot}{rest}", value))
        indexes, gap = _in_numeric_order(groups)
        ordered = [groups[index] for index in indexes]
        digests = [sha256(orjson.dumps(group)).digest() for group in ordered]
        return MessageList(digests, lambda n: mapping(_tree(ordered[n])["message"])), gap

    def may_be_cut(self, text: str) -> bool:
        """For JSON that does not parse. A length limit leaves no mark, but nothing is longer than what it cut."""
        return (
            text.lstrip()[:1] in "{["
            and len(text) == self._longest[0]
            and (self.limit is not None or (len(text) >= _SHORTEST_LIMIT and ends_early(text)))
        )

    @cached_property
    def limit(self) -> int | None:
        """The length limit, if it shows: two values end at the greatest length, or serialised JSON breaks off there."""
        length, texts = self._longest
        if len(texts) > 1 and length >= _SHORTEST_LIMIT:
            return length
        serialised = (self.values.get(key) for key in _SERIALISED)
        return (
            length
            if any(isinstance(text, str) and text in texts and is_cut_json(text) for text in serialised)
            else None
        )

    @cached_property
    def _longest(self) -> tuple[int, set[str]]:
        # Two timestamps are always of one length.
        texts = _texts([value for key, value in self.values.items() if not key.endswith("_time")] + self._in_events)
        length = max(map(len, texts), default=0)
        return length, {text for text in texts if len(text) == length}


def is_cut_json(text: str) -> bool:
    return text.startswith(_JSON_STARTS) and ends_early(text)


def in_order(node: Any) -> tuple[list[Json], bool]:
    """The objects of a list or of an indexed tree, and whether an index is missing."""
    if not isinstance(node, dict):
        return [each for _, each in objects(node)], False
    indexes, gap = _in_numeric_order(node)
    return [mapping(node[index]) for index in indexes], gap


def _in_numeric_order(keys: Iterable[str]) -> tuple[list[str], bool]:
    numbered = sorted((int(key), key) for key in keys if key.isdecimal() and len(key) < 10)
    # Some instrumentations count from 1, to leave room for a system prompt.
    gap = bool(numbered) and (numbered[0][0] > 1 or numbered[-1][0] - numbered[0][0] >= len(numbered))
    return [key for _, key in numbered], gap


def _tree(dotted: Iterable[tuple[str, Any]]) -> Json:
    tree: Json = {}
    for key, value in dotted:
        *steps, last = key.split(".", 12)
        node = tree
        for step in steps:
            if not isinstance(node.get(step), dict):
                node[step] = {}
            node = node[step]
        node.setdefault(last, value)
    return tree


def _texts(value: Any) -> list[str]:
    texts = []
    for each in value.values() if isinstance(value, dict) else value:
        if isinstance(each, str):
            texts.append(each)
        elif isinstance(each, dict | list):
            texts += _texts(each)
    return texts
