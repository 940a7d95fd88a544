"""Whether arguments fit their tool's JSON Schema.

A schema comes from the audited traffic, so the work is bounded by counting steps, and not by a clock, which would
make findings differ between machines. Whatever cannot be decided within the bound counts as fitting.
"""

import re
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any

from pydantic_core import SchemaError, SchemaValidator, core_schema

from toolwitness.dialects.shape import format_path
from toolwitness.events.masks import has_token
from toolwitness.events.values import excerpt

MAX_STEPS = 20_000

_SAYS_NOTHING = ("type", "title", "description", "$schema")
# These would run patterns with Python's `re`, which can take exponential time, or would skip the counting.
_UNBOUNDED = ("patternProperties", "unevaluatedProperties", "unevaluatedItems")
# Plain characters in JSON Schema's patterns, but word boundaries, set operations or a nested class in Rust's.
_READ_OTHERWISE = re.compile(r"\\[<>]|&&|~~|\[[^\]]{0,200}(?:--|(?<!\\)\[)")
# What a masked value's token cannot answer. A list of allowed values is masked too, unless a name gave the value away.
_OF_THE_VALUE = ("pattern", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_LISTS_VALUES = ("enum", "const")
_CAN_INVERT = frozenset({"not", "oneOf", "then", "else"})  # excusing a value can make these fail
_met_token: ContextVar[bool] = ContextVar("schema_met_token")
_steps_left: ContextVar[int] = ContextVar("schema_steps")


class _Undecided(Exception):
    pass


def schema_mismatch(arguments: dict[str, Any], schema: Any) -> str | None:
    """The first way in which the arguments break the schema, in words."""
    if not isinstance(schema, dict) or all(
        key in _SAYS_NOTHING or (not value and value is not False) for key, value in schema.items()
    ):
        return None
    from referencing import Registry

    _steps_left.set(MAX_STEPS)
    _met_token.set(False)
    try:
        # With an empty registry, a `$ref` to anything outside the schema is an error, and is never fetched.
        errors = _validator()(_usable(schema), registry=Registry()).iter_errors(arguments)
        error = next(
            (each for each in errors if not _met_token.get() or _CAN_INVERT.isdisjoint(each.schema_path)), None
        )
    except Exception:  # the schema is faulty, refers elsewhere, or takes too long
        return None
    if error is None:
        return None
    place = format_path(tuple(error.absolute_path))
    return f"{f'at {excerpt(place, 100)}, ' if place else ''}{excerpt(error.message, 300)}"


def _usable(schema: Any) -> Any:
    """Without `$schema`, for which the library would switch to a validator that does not count."""
    if isinstance(schema, list):
        return list(map(_usable, schema))
    if not isinstance(schema, dict):
        return schema
    if any(map(schema.get, _UNBOUNDED)):
        raise _Undecided
    return {key: _usable(value) for key, value in schema.items() if not (key == "$schema" and isinstance(value, str))}


def _is_masked(keyword: str, value: Any) -> bool:
    if not isinstance(value, str | int | float) or keyword not in _OF_THE_VALUE + _LISTS_VALUES:
        return False
    _spend(len(text := str(value).encode(errors="surrogatepass")) // 1000)
    if not has_token(text) or (keyword in _LISTS_VALUES and b"@" in text):
        return False
    _met_token.set(True)
    return True


def _spend(steps: int) -> None:
    _steps_left.set(left := _steps_left.get() - steps)
    if left < 0:
        raise _Undecided


@cache
def _validator() -> Any:
    """Imported on first use, since it would add a third to the time that `check` takes to start."""
    from jsonschema import Draft202012Validator, ValidationError, validators

    stock: dict[str, Any] = dict(Draft202012Validator.VALIDATORS)

    def pattern(validator: Any, wanted: Any, value: Any, schema: Any) -> Iterator[ValidationError]:
        if isinstance(value, str):
            _spend(len(value) // 1000)
            if not _pattern(wanted).isinstance_python(str(value)):
                yield ValidationError(f"{value!r} does not match {wanted!r}")

    def type_(validator: Any, wanted: Any, value: Any, schema: Any) -> Any:
        # Gemini's schemas spell types in capitals.
        names = [name.lower() for name in ([wanted] if isinstance(wanted, str) else wanted)]
        return stock["type"](validator, names, value, schema)

    def multiple_of(validator: Any, wanted: Any, value: Any, schema: Any) -> Iterator[ValidationError]:
        # In binary floating point, 19.99 is no multiple of 0.01.
        if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(float(wanted))):
            yield ValidationError(f"{value!r} is not a multiple of {wanted}")

    def enum(validator: Any, wanted: Any, value: Any, schema: Any) -> Any:
        # Gemini's schemas list the values of any type as strings.
        is_listed = str(schema.get("type")).lower() in ("integer", "number") and str(value) in wanted
        return () if is_listed else stock["enum"](validator, wanted, value, schema)

    def counted(keyword: str, check: Callable[..., Any]) -> Callable[..., Any]:
        def run(validator: Any, wanted: Any, value: Any, schema: Any) -> Any:
            size = len(value) if isinstance(value, list | dict) else 0
            _spend(1 + (size * size // 10 if keyword == "uniqueItems" else size // 10))
            _spend(len(wanted) // 10 if isinstance(wanted, list | dict) else 0)
            # `nullable` is OpenAPI's, and a boolean bound is draft 4's.
            is_excused = (value is None and schema.get("nullable")) or (
                keyword.startswith("exclusive") and isinstance(wanted, bool)
            )
            return () if is_excused or _is_masked(keyword, value) else check(validator, wanted, value, schema)

        return run

    own = stock | {"pattern": pattern, "type": type_, "multipleOf": multiple_of, "enum": enum}
    return validators.extend(Draft202012Validator, {keyword: counted(keyword, each) for keyword, each in own.items()})  # type: ignore[no-untyped-call]


@lru_cache(maxsize=256)
def _pattern(wanted: str) -> SchemaValidator:
    """Rust's engine matches in linear time. It has no look-around, so such a pattern stays undecided."""
    if _READ_OTHERWISE.search(wanted):
        raise _Undecided
    try:
        return SchemaValidator(core_schema.str_schema(pattern=wanted, regex_engine="rust-regex"))
    except SchemaError as error:
        raise _Undecided from error
