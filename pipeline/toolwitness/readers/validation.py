"""From an event's fields to its model, or to the error that names the field."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar, get_args, get_origin

from pydantic import BaseModel, TypeAdapter, ValidationError

from toolwitness.events.models import EVENT_MODELS, MAX_NAME_CHARS, Event
from toolwitness.events.record import ReadError
from toolwitness.events.times import LATEST, SECOND, Micros, to_micros
from toolwitness.events.values import excerpt
from toolwitness.readers.dates import HOW_TO_WRITE, read_time
from toolwitness.readers.own_outputs import own_object

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails

Fields: TypeAlias = dict[str, Any]
Word = TypeVar("Word", str, int)

# Text such as "20260131" also reads as Unix seconds, of 1970 to 1973, so times that early get a second look.
_EIGHT_DIGITS: Micros = 10**8 * SECOND
_FAULTS_NAMED = 5
_SEPARATORS = re.compile(r"[\s_.-]")


def validate(fields: Fields) -> tuple[Event, Micros] | ReadError:
    """The event and its time. Other spellings are tried only when the exact ones fail."""
    return validate_exact(fields) or _validate_respelled(fields)


def validate_exact(fields: Any) -> tuple[Event, Micros] | None:
    """The hot path: a value that is an event just as the format spells it."""
    try:
        event: Event = EVENT_MODELS[fields["type"]].__pydantic_validator__.validate_python(fields)
    except (KeyError, TypeError, ValidationError):
        return None
    if "digest" in fields and own_object(fields):  # a row of the `events` view has the fields of every event
        return None
    time = to_micros(event.time)
    return (event, time) if _EIGHT_DIGITS <= time < LATEST else None


def respell_keys(fields: Fields, names: Iterable[str]) -> Fields:
    """Those of `names` that are present and not null, in whatever letter case. An exact key wins."""
    by_fold = _by_fold(tuple(names))
    present = {key: value for key, value in fields.items() if value is not None}
    respelled = {by_fold[folded]: value for key, value in present.items() if (folded := _fold(key)) in by_fold}
    return respelled | {name: present[name] for name in respelled if name in present}


def event_type(word: Any) -> str | None:
    """The event type that `word` spells, if any."""
    return _word_among(word, tuple(EVENT_MODELS))


def as_name(value: Any) -> str | None:
    """An id or a conversation as the models would read it, if they would."""
    text = str(value) if type(value) in (int, float) else value
    return text if isinstance(text, str) and 0 < len(text) <= MAX_NAME_CHARS else None


def as_time(value: Any) -> datetime:
    """A `time` field in any unambiguous spelling, or a ValueError that says what is wrong with it."""
    moment = None
    if isinstance(value, str) and re.fullmatch(r"(19|20)\d{6}(\d{6})?", value):
        moment = read_time(value)
    else:
        with suppress(ValidationError):
            moment = _time_validator().validate_python(value)
    if moment is None and isinstance(value, str) and not value.isdigit():
        moment = read_time(value)
    if moment is None or not 0 <= to_micros(moment) < LATEST:
        raise ValueError(f"{excerpt(repr(value), 80)} is not a time between 1970 and 2100; {HOW_TO_WRITE}")
    return moment


def _validate_respelled(fields: Fields) -> tuple[Event, Micros] | ReadError:
    word = respell_keys(fields, ("type",)).get("type")
    if not isinstance(word, str):
        return ReadError("unreadable_event", "field `type` is missing" if word is None else "field `type` is not text")
    known = event_type(word)
    if known is None:
        return ReadError("unknown_event_type", f"type {excerpt(word, 80)!r} is none of {', '.join(EVENT_MODELS)}")
    model = EVENT_MODELS[known]
    respelled = _respell(fields, model)
    faults = []
    if "time" in respelled:
        try:
            respelled["time"] = as_time(respelled["time"])
        except ValueError as error:
            faults.append(f"field `time`: {error}")
            respelled["time"] = 0  # so that the other fields' faults are named too, and this one only once
    try:
        event = model.model_validate(respelled)
    except ValidationError as error:
        faults += map(_describe, error.errors(include_url=False, include_context=False)[:_FAULTS_NAMED])
    return ReadError("unreadable_event", "; ".join(faults)) if faults else (event, to_micros(event.time))


def _respell(fields: Fields, model: type[BaseModel]) -> Fields:
    respelled = respell_keys(fields, model.model_fields)
    for name, value in respelled.items():
        annotation = model.model_fields[name].annotation
        for option in (annotation, *get_args(annotation)):
            if get_origin(option) is Literal:
                respelled[name] = _word_among(value, get_args(option)) or value
            elif isinstance(value, dict) and isinstance(option, type) and issubclass(option, BaseModel):
                respelled[name] = _respell(value, option)
    return respelled


def _describe(fault: "ErrorDetails") -> str:
    field = excerpt(".".join(map(str, fault["loc"])), 80)
    if fault["type"] == "missing":
        return f"field `{field}` is missing"
    wanted = fault["msg"][0].lower() + fault["msg"][1:]
    return f"field `{field}`: {wanted} (got {excerpt(repr(fault['input']), 60)})"


def _word_among(word: Any, words: tuple[Word, ...]) -> Word | None:
    return _by_fold(words).get(_fold(word)) if isinstance(word, str) else None


@cache
def _by_fold(words: tuple[Any, ...]) -> dict[str, Any]:
    return {_fold(str(word)): word for word in words}


def _fold(word: str) -> str:
    """What `call_id`, `Call ID` and `callId` have in common."""
    return _SEPARATORS.sub("", word).lower()


@cache
def _time_validator() -> TypeAdapter[datetime]:
    return TypeAdapter(datetime)
