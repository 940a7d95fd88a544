"""The `jsonschema` library, made to count its work and to read schemas as tools' authors write them."""

from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from fractions import Fraction
from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator, ValidationError, validators
from referencing import Registry
from referencing.exceptions import Unresolvable

from toolwitness.events.masks import has_token
from toolwitness.events.values import canonical
from toolwitness.history.schemas.patterns import Patterns
from toolwitness.history.schemas.steps import Steps, UndecidedError

MAX_LEVELS = 100  # of schemas applied within each other; few enough that the caller's own depth cannot matter

# What a masked value's token cannot answer. A list of allowed values is masked too, unless a name gave the value away.
_OF_THE_VALUE = ("pattern", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_LISTS_VALUES = ("enum", "const")
_CAN_INVERT = frozenset({"not", "oneOf", "then", "else"})  # excusing a value can make these fail
_READ_WHOLE = frozenset({"enum", "const", "dependentRequired", "dependencies"})
_COUNTS = frozenset({"minItems", "maxItems", "minLength", "maxLength", "minProperties", "maxProperties"})
_NUMBERED_TYPES = dict(enumerate(("string", "number", "integer", "boolean", "array", "object", "null"), 1))
_ADDRESSES = ("$id", "$ref", "$dynamicRef")
_STOCK: dict[str, Any] = dict(Draft202012Validator.VALIDATORS)

Errors = Iterable[ValidationError]


class Validation:
    """Serves the calls of one reply."""

    def __init__(self, steps: Steps) -> None:
        self.steps = steps
        self.patterns = Patterns(steps)
        self.level = 0
        self.breadth = 0  # the steps that each schema costs while the library looks for what is unevaluated
        self.met_token = False
        self.root: _Root
        self._roots: dict[int, _Root] = {}
        self._sizes: dict[int, tuple[Any, int]] = {}

    def first_error(self, arguments: dict[str, Any], schema: Any, text: bytes) -> ValidationError | None:
        """`text` is the schema as JSON. Raises UndecidedError."""
        self.level, self.met_token = 0, False
        current = _current.set(self)
        try:
            self.steps.spend(10)
            self.root = self._roots[id(schema)] = self._roots.get(id(schema)) or _Root(schema, text)
            errors = self.root.validator.iter_errors(arguments)
            return next(
                (each for each in errors if not self.met_token or _CAN_INVERT.isdisjoint(each.schema_path)), None
            )
        except UndecidedError:
            raise
        except Unresolvable:
            raise UndecidedError("a `$ref` in it leads to nothing, or to another document") from None
        except RecursionError:
            self.steps.left = 0  # how far it came depends on the caller
            raise UndecidedError("it refers to itself without end") from None
        except Exception:
            raise UndecidedError("it is not a valid JSON Schema") from None
        finally:
            _current.reset(current)

    def size(self, value: Any) -> int:
        """In bytes of JSON."""
        if id(value) not in self._sizes:
            self._sizes[id(value)] = value, len(canonical(value))
            self.steps.spend(self._sizes[id(value)][1] // 100)
        return self._sizes[id(value)][1]


class _Root:
    """A tool's whole schema."""

    def __init__(self, schema: Any, text: bytes) -> None:
        # With an empty registry, a `$ref` to anything outside the schema is an error, and is never fetched.
        self.validator = _Validator(schema, registry=Registry())
        self.has_pattern_properties = b'"patternProperties":' in text
        self.has_inner_ids = text.count(b'"$id":') > ("$id" in schema)
        self.has_named_targets = self.has_inner_ids or b'nchor":' in text
        self.search_steps = 10 * text.count(b"{") + len(text) // 10  # of going through all of it for a name


_current: ContextVar[Validation] = ContextVar("validation")


def _pattern(validator: Any, wanted: Any, value: Any, schema: Any) -> Errors:
    if isinstance(value, str) and not _current.get().patterns.search(wanted, str(value)):
        yield ValidationError(f"{value!r} does not match {wanted!r}")


def _pattern_properties(validator: Any, wanted: Any, value: Any, schema: Any) -> Errors:
    for pattern, inner in wanted.items() if isinstance(value, dict) else ():
        for name in value:
            if _names(pattern, name):
                yield from validator.descend(value[name], inner, path=name, schema_path=pattern)


def _additional_properties(validator: Any, wanted: Any, value: Any, schema: Any) -> Any:
    if isinstance(value, dict) and (patterns := schema.get("patternProperties")):
        value = {name: each for name, each in value.items() if not any(_names(one, name) for one in patterns)}
    known = schema.get("properties", {})
    if not (isinstance(wanted, dict) and isinstance(value, dict)):
        return _STOCK["additionalProperties"](validator, wanted, value, {"properties": known})
    # The library goes through these as a set, whose order differs between processes.
    return (error for name in value if name not in known for error in validator.descend(value[name], wanted, path=name))


def _names(pattern: str, name: str) -> bool:
    if has_token(name.encode()):
        raise UndecidedError("the name of a property is masked")
    return _current.get().patterns.search(pattern, name)


def _unevaluated(keyword: str) -> Callable[..., Any]:
    def check(validator: Any, wanted: Any, value: Any, schema: Any) -> Any:
        state = _current.get()
        if isinstance(value, dict) and state.root.has_pattern_properties:  # the library would use Python's `re`
            raise UndecidedError(f"it has both `{keyword}` and `patternProperties`")
        if isinstance(value, dict | list) and state.root.has_named_targets:  # and would not count its look-ups
            raise UndecidedError(f"it has both `{keyword}` and an inner `$id` or anchor")
        outer, state.breadth = state.breadth, _length(value) ** 2 // 20
        try:
            state.steps.spend(state.breadth)
            return list(islice(_STOCK[keyword](validator, wanted, value, schema), 1))
        finally:
            state.breadth = outer

    return check


def _reference(keyword: str) -> Callable[..., Any]:
    def follow(validator: Any, wanted: Any, value: Any, schema: Any) -> Any:
        state = _current.get()
        is_pointer = wanted == "#" or wanted.startswith("#/")
        state.steps.spend(0 if is_pointer and not state.root.has_inner_ids else state.root.search_steps)
        return _STOCK[keyword](validator, wanted, value, schema)

    return follow


def _type(validator: Any, wanted: Any, value: Any, schema: Any) -> Any:
    names = list(map(_type_name, wanted if isinstance(wanted, list) else [wanted]))
    return _STOCK["type"](validator, names, value, schema)


def _type_name(given: Any) -> str:
    """Gemini's schemas spell types in capitals, or give their numbers in its protobuf enum."""
    return _NUMBERED_TYPES[given] if isinstance(given, int) else str(given.lower())


def _multiple_of(validator: Any, wanted: Any, value: Any, schema: Any) -> Errors:
    # In binary floating point, 19.99 is no multiple of 0.01.
    if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(float(wanted))):
        yield ValidationError(f"{value!r} is not a multiple of {wanted}")


def _enum(validator: Any, wanted: Any, value: Any, schema: Any) -> Any:
    # Gemini's schemas list the values of any type as strings.
    is_number = isinstance(kind := schema.get("type"), str | int) and _type_name(kind) in ("integer", "number")
    is_listed = is_number and not isinstance(value, list | dict) and str(value) in wanted
    return () if is_listed else _STOCK["enum"](validator, wanted, value, schema)


def _unique_items(validator: Any, wanted: Any, value: Any, schema: Any) -> Errors:
    # The library compares each object with all the others.
    if wanted and isinstance(value, list):
        state = _current.get()
        state.steps.spend(state.size(value) // 4)
        if len({canonical(_whole_numbers(each)) for each in value}) < len(value):
            yield ValidationError(f"{value!r} has non-unique elements")


def _whole_numbers(value: Any) -> Any:
    """With 1 for 1.0, which JSON Schema holds equal."""
    if isinstance(value, dict):
        return dict(zip(value, map(_whole_numbers, value.values()), strict=True))
    if isinstance(value, list):
        return list(map(_whole_numbers, value))
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**63 else value


def _items(validator: Any, wanted: Any, value: Any, schema: Any) -> Errors:
    if isinstance(wanted, list):  # a tuple, as drafts before 2020 spell it
        yield from _STOCK["prefixItems"](validator, wanted, value, schema)
        wanted, schema = schema.get("additionalItems", True), {"prefixItems": wanted}
    yield from _STOCK["items"](validator, wanted, value, schema)


def _dependencies(validator: Any, wanted: Any, value: Any, schema: Any) -> Errors:
    """Two keywords, as drafts before 2019 spell them."""
    for name, needs in wanted.items():
        keyword = "dependentRequired" if isinstance(needs, list) else "dependentSchemas"
        yield from _STOCK[keyword](validator, {name: needs}, value, schema)


def _counted(keyword: str, check: Callable[..., Any]) -> Callable[..., Any]:
    def run(validator: Any, wanted: Any, value: Any, schema: Any) -> Any:
        state = _current.get()
        state.steps.spend(5 + (_length(value) + _length(wanted)) // 3)
        if keyword in _READ_WHOLE:
            state.steps.spend(state.size(wanted) // (3 if isinstance(value, list | dict) else 100))
        if keyword in _COUNTS and isinstance(wanted, str):  # protobuf writes a 64-bit integer as text
            wanted = int(wanted[:20])
        # `nullable` is OpenAPI's, and a boolean bound is draft 4's.
        is_excused = (value is None and schema.get("nullable")) or (
            keyword.startswith("exclusive") and isinstance(wanted, bool)
        )
        return () if is_excused or _is_masked(keyword, value, state) else check(validator, wanted, value, schema)

    return run


def _length(value: Any) -> int:
    return len(value) if isinstance(value, list | dict) else len(value) // 100 if isinstance(value, str) else 0


def _is_masked(keyword: str, value: Any, state: Validation) -> bool:
    if not isinstance(value, str | int | float) or keyword not in _OF_THE_VALUE + _LISTS_VALUES:
        return False
    text = str(value).encode(errors="surrogatepass")
    if not has_token(text) or (keyword in _LISTS_VALUES and b"@" in text):
        return False
    state.met_token = True
    return True


def _counting_errors(apply: Callable[..., Errors]) -> Callable[..., Errors]:
    """Counts the levels, and the errors: each one's message quotes its whole value."""

    def run(*args: Any, **kwargs: Any) -> Iterator[ValidationError]:
        state = _current.get()
        state.steps.spend(2)
        if (level := state.level + 1) > MAX_LEVELS:
            raise UndecidedError(f"it applies more than {MAX_LEVELS} schemas within each other")
        state.level = level
        for error in apply(*args, **kwargs):
            state.steps.spend(2 if len(error.relative_schema_path) > 2 else 5 + len(error.message) // 20)
            state.level = level - 1
            yield error
            state.level = level
        state.level = level - 1

    return run


def _evolve(validator: Any, **changes: Any) -> Any:
    """Called for each schema that is entered."""
    state = _current.get()
    schema = changes.get("schema", validator.schema)
    state.steps.spend(8 + state.breadth)
    if isinstance(schema, dict):
        state.steps.spend(len(schema) // 3 + sum(len(schema.get(key) or ()) for key in _ADDRESSES) // 5)
        if "$schema" in schema:  # for which the library would switch to a validator that does not count
            changes["schema"] = {key: each for key, each in schema.items() if key != "$schema"}
    return _stock_evolve(validator, **changes)


_KEYWORDS = _STOCK | {
    "$dynamicRef": _reference("$dynamicRef"),
    "$ref": _reference("$ref"),
    "additionalProperties": _additional_properties,
    "dependencies": _dependencies,
    "enum": _enum,
    "items": _items,
    "multipleOf": _multiple_of,
    "pattern": _pattern,
    "patternProperties": _pattern_properties,
    "type": _type,
    "unevaluatedItems": _unevaluated("unevaluatedItems"),
    "unevaluatedProperties": _unevaluated("unevaluatedProperties"),
    "uniqueItems": _unique_items,
}
_Validator: Any = validators.extend(
    Draft202012Validator, {name: _counted(name, each) for name, each in _KEYWORDS.items()}
)  # type: ignore[no-untyped-call]
_stock_evolve, _Validator.evolve = _Validator.evolve, _evolve
_Validator.descend = _counting_errors(_Validator.descend)
_Validator.iter_errors = _counting_errors(_Validator.iter_errors)
