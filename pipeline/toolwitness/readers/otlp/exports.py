"""An export in OTLP's JSON encoding, cut into single spans and log records that are each spelled one way.

That spelling is the one that `protobuf.py` gives too, so a span has the same bytes however it arrived.
"""

import base64
import math
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from toolwitness.dialects.fields import Json, mapping
from toolwitness.events.values import canonical, loads


class ExportError(ValueError):
    """Not an OTLP export at all. The message says why."""


class ExportTooLargeError(ExportError):
    """The message names the limit."""


class Signal(NamedTuple):
    form: str  # of its records
    resources: tuple[str, ...]  # the specification's key first, then older ones
    scopes: tuple[str, ...]
    items: str


SPANS = Signal("span", ("resourceSpans", "batches"), ("scopeSpans", "instrumentationLibrarySpans"), "spans")
LOGS = Signal("log", ("resourceLogs",), ("scopeLogs", "instrumentationLibraryLogs"), "logRecords")


class Item(NamedTuple):
    """One span or log record."""

    signal: Signal
    by_resource: Json  # `resource` and `schemaUrl`
    by_scope: Json  # `scope` and `schemaUrl`
    body: Json

    def alone(self) -> Json:
        """As an export of its own, which any OTLP tool can read."""
        scope = self.by_scope | {self.signal.items: [self.body]}
        return {self.signal.resources[0]: [self.by_resource | {self.signal.scopes[0]: [scope]}]}


_HEX = re.compile(r"[0-9a-fA-F]+")
_ENUMS = {
    "kind": ("SPAN_KIND_", "UNSPECIFIED", "INTERNAL", "SERVER", "CLIENT", "PRODUCER", "CONSUMER"),
    "code": ("STATUS_CODE_", "UNSET", "OK", "ERROR"),
    "severityNumber": (
        "SEVERITY_NUMBER_",
        "UNSPECIFIED",
        *(f"{level}{n}" for level in ("TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL") for n in ("", 2, 3, 4)),
    ),
}
_NOT_FINITE = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}
_EXPORT_KEYS = frozenset({*SPANS.resources, *LOGS.resources, "resource_spans", "resource_logs", "trace"})


def is_export(value: Json) -> bool:
    if _EXPORT_KEYS.isdisjoint(value):
        return False
    value = _unwrapped(value)
    if isinstance(batches := value.get("batches"), list):  # a word that other formats use too
        return any(not _camel(mapping(batch)).keys().isdisjoint(SPANS.scopes) for batch in batches)
    return "resourceSpans" in value or "resourceLogs" in value


def items_of(export: Any) -> Iterator[Item]:
    if not isinstance(export, dict):
        raise ExportError("it is not a JSON object")
    # As an original will hold it, with keys in order and no bare NaN, so that it reads alike from the store.
    export = _unwrapped(loads(canonical(export)))
    for signal in (SPANS, LOGS):
        for resource in _children(export, signal.resources):
            by_resource = _respelled({key: value for key, value in resource.items() if key not in signal.scopes})
            for scope in _children(resource, signal.scopes):
                own = {key: value for key, value in scope.items() if key != signal.items}
                own.setdefault("scope", own.pop("instrumentationLibrary", None))
                by_scope = _respelled(own)
                for body in _children(scope, (signal.items,)):
                    yield Item(signal, by_resource, by_scope, _respelled(body))


def count_metrics(export: Any) -> int:
    if not isinstance(export, dict):
        raise ExportError("it is not a JSON object")
    resources = _children(_camel(export), ("resourceMetrics",))
    return sum(
        len(_children(scope, ("metrics",))) for each in resources for scope in _children(each, ("scopeMetrics",))
    )


def json_double(number: float) -> float | str:
    return number if math.isfinite(number) else _NOT_FINITE[str(number)]


def _unwrapped(export: Json) -> Json:
    """Tempo's newer API puts the export under `trace`."""
    return _camel(mapping(export.get("trace")) or export)


def _children(parent: Json, keys: tuple[str, ...]) -> list[Json]:
    key = next((key for key in keys if parent.get(key) is not None), None)
    if key is None:
        return []
    if not isinstance(parent[key], list) or not all(isinstance(child, dict) for child in parent[key]):
        raise ExportError(f"`{key}` is not a list of objects")
    return [_camel(child) for child in parent[key]]


def _camel(fields: Json) -> Json:
    """Protobuf's own JSON printers can keep the field names of the .proto files."""
    return {
        re.sub(r"_([a-z])", lambda match: match[1].upper(), key) if "_" in key else key: value
        for key, value in fields.items()
    }


def _respelled(message: Any) -> Any:
    """With defaults left out, as protobuf does. What is unknown or of the wrong type stays as it is."""
    if isinstance(message, list):
        return [_respelled(each) for each in message]
    if not isinstance(message, dict):
        return message
    fields = {}
    for key, given in _camel(message).items():
        value = _SPELLINGS[key](given) if key in _SPELLINGS and given is not None else given
        if value or (value is not None and key.endswith("Value")):
            fields[key] = value
    return fields


def _hex_id(size: int, given: Any) -> Any:
    """OTLP wants hex, but protobuf's own JSON printers write base64."""
    if not isinstance(given, str) or not given:
        return given
    if _HEX.fullmatch(given):
        return given.lower().zfill(2 * size)  # Tempo drops leading zeros
    try:
        decoded = base64.b64decode(given, altchars=b"-_")
    except ValueError:
        return given
    return decoded.hex() if len(decoded) == size else given


def _number(given: Any) -> Any:
    whole = isinstance(given, float) and given.is_integer()
    return int(given) if whole or (isinstance(given, str) and re.fullmatch(r"-?[0-9]{1,19}", given)) else given


def _long(given: Any) -> Any:
    return str(number) if type(number := _number(given)) is int else given


def _time(given: Any) -> Any:
    return None if (spelled := _long(given)) == "0" else spelled


def _double(given: Any) -> Any:
    try:
        return json_double(float(given))
    except (TypeError, ValueError):
        return given


def _enum(names: tuple[str, ...], given: Any) -> Any:
    name = given.upper().removeprefix(names[0]) if isinstance(given, str) else None
    return names.index(name) - 1 if name in names else given


_SPELLINGS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("resource", "scope", "attributes", "events", "links", "status", "body"), _respelled),
    **dict.fromkeys(("value", "values", "arrayValue", "kvlistValue", "entityRefs"), _respelled),
    **dict.fromkeys(("startTimeUnixNano", "endTimeUnixNano", "timeUnixNano", "observedTimeUnixNano"), _time),
    **dict.fromkeys(("spanId", "parentSpanId"), partial(_hex_id, 8)),
    **{key: partial(_enum, names) for key, names in _ENUMS.items()},
    "traceId": partial(_hex_id, 16),
    "intValue": _long,
    "doubleValue": _double,
}
