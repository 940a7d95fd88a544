"""What one history shows by itself, before anything else is known of its conversation."""

import json
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from toolwitness.dialects.fields import decoded
from toolwitness.dialects.providers import Rules, rules_of
from toolwitness.dialects.shape import Call, Exchange, Path, Refusal, Result
from toolwitness.events.bounds import MAX_PARTS, too_many_parts_in
from toolwitness.events.values import loads

# What a logger leaves in place of text that the model got whole.
_LOGGING_DAMAGE = ("litellm_truncated", "truncated by litellm", "redacted-by-litellm", "__REDACTED__")


class Fault(NamedTuple):
    """A pairing block. A provider's own rule appears only where it does block."""

    reason: str
    detail: str  # one sentence with the positions: what is where, and where it should be
    call_path: Path | None
    result_path: Path | None
    id_mismatch: bool = False  # an unanswered call and a stray result stand in each other's place


@dataclass(slots=True)
class Pair:
    """One use of a call id in one history: its call, its results, or both."""

    call: Call | None
    results: list[Result]
    round: int  # shared by the calls of one turn, and by the stray results of one turn
    faults: tuple[Fault, ...] = ()
    # Why half a pair is no fault. pending: the record ends, or the call may stay open.
    # hidden: the other half may be on the provider's server.
    gap: Literal["pending", "hidden"] | None = None


class Violation(NamedTuple):
    """A block or turn that breaks a rule of the `history` check."""

    reasons: tuple[str, ...]  # in the catalogue's order
    digest: str  # of its content, never of its position
    path: Path
    type: str  # the block's type, or the turn's role
    detail: str  # one sentence with the position
    tool: str | None = None


def argument_problem(call: Call) -> str | None:
    """What is wrong with a call's arguments, as a phrase that follows "its arguments"."""
    value = call.arguments
    if call.free_text or isinstance(value, dict):
        return None
    if isinstance(value, str) and not call.parsed:
        if too_many_parts_in(value):
            return f"hold more than the limit of {MAX_PARTS:,} objects and arrays"
        try:
            value = loads(value, strict=True) if value.strip() else None
        except ValueError as error:
            return None if damaged_by_logger(call) else f"are not JSON ({_parse_error(error)})"
    if isinstance(value, dict) or (value is None and not call.null_input):
        return None
    return None if damaged_by_logger(call) else f"are {_json_type(value)}, not an object"


def damaged_by_logger(call: Call) -> bool:
    """A logger's mark stands where the arguments were, or in text that is no longer an object."""
    text = call.arguments
    if call.free_text or not isinstance(text, str) or not any(map(text.__contains__, _LOGGING_DAMAGE)):
        return False
    return not isinstance(decoded(text), dict)


def provider_rules(exchange: Exchange) -> Rules | None:
    """The rules of the provider that got this request; None where no provider's rule can block."""
    if not exchange.sent or exchange.history is None or (exchange.answer and exchange.answer.accepted):
        return None
    return rules_of(exchange.provider, exchange.history.dialect)


def refusal_text(exchange: Exchange, kind: Refusal) -> str | None:
    """The provider's words, if it refused this request for this kind of reason."""
    return exchange.answer.error if exchange.answer and exchange.answer.outcome == kind else None


def _parse_error(error: ValueError) -> str:
    if not isinstance(error, json.JSONDecodeError):
        return str(error)
    end = len(error.doc.rstrip())
    if error.msg.startswith("Unterminated") or error.pos >= end:
        return f"unexpected end of data at character {end}"
    return f"{error.msg[0].lower()}{error.msg[1:].removesuffix(' at')} at character {error.pos + 1}"


def _json_type(value: Any) -> str:
    if value is None:
        return "null"
    return {list: "a list", str: "a string", bool: "a boolean"}.get(type(value), "a number")
