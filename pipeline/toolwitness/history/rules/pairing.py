"""The pairs of one history or reply, with the `pairing` faults that it shows by itself."""

import re
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from toolwitness.dialects import Dialect
from toolwitness.dialects.providers.refusals import refused_id_form, refuses_turn_order
from toolwitness.dialects.providers.rules import Rules
from toolwitness.dialects.registry import DEFAULT
from toolwitness.dialects.shape import Call, Path, Result, Turn, format_path
from toolwitness.events.values import excerpt
from toolwitness.history.reading.exchange import Exchange, History
from toolwitness.history.rules.matching import CallMatch, Matching


class Fault(NamedTuple):
    """A pairing block. A provider's own rule appears only where it does block."""

    reason: str
    detail: str  # one sentence with the positions: what is where, and where it should be
    call_path: Path | None
    result_path: Path | None
    id_mismatch: bool = False  # an unanswered call and a stray result stand in each other's place


@dataclass(slots=True)
class Pair:
    """A call with its results in one history. Either half may be missing."""

    call: Call | None
    results: list[Result]
    round: int  # shared by the calls of one turn, and by the stray results of one turn
    faults: tuple[Fault, ...] = ()
    # Why a missing half is no fault. pending: the record ends, or the call may stay open.
    # hidden: the other half may be on the provider's server, or missing from the record.
    gap: Literal["pending", "hidden"] | None = None

    @property
    def first(self) -> Call | Result:
        return self.call or self.results[0]


class PairingTerms(NamedTuple):
    """Everything apart from the turns themselves that decides how they pair."""

    dialect: Dialect
    sent: bool
    partial: bool
    has_gaps: bool
    rules: Rules | None


class Sequel(NamedTuple):
    """What follows the turns that are being paired, when they are only a part of their history."""

    model_went_on: bool = False
    user_went_on: bool = False


_NO_SEQUEL = Sequel()


def terms_for(exchange: Exchange, history: History) -> list[PairingTerms]:
    """The terms to try in turn, until one shows a fault.

    The provider's known rules come first. If they do not explain its refusal, the rules that the refusal suggests do.
    """
    rules = exchange.rules
    suggested = [] if rules is None else _rules_shown_by_refusal(exchange, history)
    if history.has_unknown_tools:
        suggested = []
    if rules and (history.has_gaps or history.has_unknown_tools):
        # Across a gap, a result may belong to another call with the same id, so its place proves nothing.
        rules = Rules(call_id=rules.call_id)
    return [
        PairingTerms(
            history.dialect, exchange.sent, history.partial or history.has_unknown_tools, history.has_gaps, each
        )
        for each in (rules, *suggested)
    ]


def pair_history(exchange: Exchange) -> list[Pair]:
    history = exchange.history
    if history is None:
        return []
    for terms in terms_for(exchange, history):
        pairs = pair_turns(history.turns, terms)
        if any(pair.faults for pair in pairs):
            break
    return pairs


def pair_turns(turns: Sequence[Turn], terms: PairingTerms, sequel: Sequel = _NO_SEQUEL) -> list[Pair]:
    matching = Matching(turns, terms.dialect, has_gaps=terms.has_gaps)
    pairs = [_pair(match, matching, terms, sequel) for match in matching.matches]
    _mark_mismatches(pairs, matching.matches)
    if terms.rules:
        _apply(terms.rules, pairs, matching, terms.dialect)
    return pairs


def pair_reply(turns: Sequence[Turn]) -> list[Pair]:
    """A reply's calls are still pending, except those that the provider ran itself."""
    parts = [part for turn in turns for part in turn.parts]
    pairs = []
    for match in Matching([Turn(("response",), "assistant", parts)], DEFAULT).matches:
        pair = Pair(match.calls[0] if match.calls else None, match.results, 0, _repeats(match))
        pair.gap = "hidden" if not match.calls else None if match.results else "pending"
        pairs.append(pair)
    return pairs


def _pair(match: CallMatch, matching: Matching, terms: PairingTerms, sequel: Sequel) -> Pair:
    pair, dialect = (
        Pair(
            match.calls[0] if match.calls else None,
            match.results,
            match.round,
            _repeats(match, accepted=terms.sent and terms.rules is None),
        ),
        terms.dialect,
    )
    if pair.call is None:
        result = match.results[0]
        omitted = result.added and dialect.omits_invalid_calls
        if terms.partial or omitted or (result.server and not dialect.pairs_server_tools):
            pair.gap, pair.faults = "hidden", ()
        else:
            place = format_path(result.path)
            detail = f"The result at {place} answers {_named(result)}, but no such call comes before it."
            pair.faults += (Fault("orphan_result", detail, None, result.path),)
    elif not match.results:
        call = pair.call
        if call.server:  # it stays open while only results follow it
            went_on = sequel.user_went_on or len(matching.said) > match.place.said
        else:
            went_on = terms.sent or sequel.model_went_on or matching.last_spoken > match.place.step
        if call.asynchronous or not went_on:
            pair.gap = "pending"
        elif terms.partial or (call.server and not dialect.pairs_server_tools):
            pair.gap = "hidden"
        else:
            detail = f"The call at {format_path(call.path)} has no result; it belongs {_proper_place(match, dialect)}."
            pair.faults += (Fault("missing_result", detail, call.path, None),)
    return pair


def _repeats(match: CallMatch, *, accepted: bool = False) -> tuple[Fault, ...]:
    calls, results = match.calls, match.results
    if len(calls) < 2 and len(results) < 2:
        return ()
    faults = []
    call_path = calls[0].path if calls else None
    if len(calls) > 1:
        detail = (
            f"{len(calls)} calls of one turn have the same id, "
            f"at {format_path(calls[0].path)} and {format_path(calls[1].path)}"
            f"{' among others' if len(calls) > 2 else ''}; each needs its own."
        )
        faults.append(Fault("duplicate_call_id", detail, call_path, results[0].path if results else None))
    final = [result for result in results if not result.running]
    if all(result.may_repeat for result in final) and (accepted or len({each.text for each in final}) == len(final)):
        final = []
    if calls and len(final) > len(calls):
        surplus = final[len(calls)]
        detail = (
            f"The call at {format_path(calls[0].path)} is answered at {format_path(final[0].path)} "
            f"and again at {format_path(surplus.path)}; it may have only one result."
        )
        faults.append(Fault("duplicate_result", detail, call_path, surplus.path))
    return tuple(faults)


def _mark_mismatches(pairs: list[Pair], matches: list[CallMatch]) -> None:
    """Tie each unanswered call to a stray result that stands among its round's results."""
    unanswered: dict[int | None, deque[Pair]] = {}
    for pair, match in zip(pairs, matches, strict=True):
        if pair.call and not pair.results and not (pair.call.server or pair.call.asynchronous or pair.gap == "hidden"):
            unanswered.setdefault(match.round, deque()).append(pair)
        elif not pair.call and pair.faults and (waiting := unanswered.get(match.follows)):
            other = waiting.popleft()
            call, result = other.call, pair.results[0]
            assert call is not None
            detail = (
                f"The call at {format_path(call.path)} is {_named(call)}, but the result in its place, "
                f"at {format_path(result.path)}, answers {_named(result)}; the two must be the same."
            )
            kept = tuple(fault for fault in other.faults if fault.reason != "missing_result")
            other.faults, other.gap = (*kept, Fault("missing_result", detail, call.path, result.path, True)), None
            pair.faults = (Fault("orphan_result", detail, call.path, result.path, True),)


def _rules_shown_by_refusal(exchange: Exchange, history: History) -> list[Rules]:
    """The rules that could explain this request's own refusal, likeliest first."""
    error = exchange.refusal_text("refused_pairing")
    if error is None or refuses_turn_order(error):
        return []
    if form := refused_id_form(error):
        return [Rules(call_id=form)]
    if history.partial:
        return []  # the cause may be in the part that is not visible
    can_be_split = history.dialect.result_blocks_key is not None and not history.dialect.is_framework
    return [Rules(adjacent=True), Rules(results_first=True), *[Rules(one_message=True)] * can_be_split]


def _apply(rules: Rules, pairs: list[Pair], matching: Matching, dialect: Dialect) -> None:
    fits = re.compile(rules.call_id.pattern).fullmatch if rules.call_id else None
    for pair, match in zip(pairs, matching.matches, strict=True):
        call = pair.call
        if call and pair.results and not call.asynchronous:
            pair.faults += _misplacement(match, rules, matching, dialect)
        half = pair.first
        if fits and rules.call_id and not half.server and not fits(half.id or ""):
            found = f"the id {excerpt(half.id, 100)!r} ({len(half.id)} characters)" if half.id else "no id"
            detail = (
                f"The {'call' if call else 'result'} at {format_path(half.path)} has {found}; "
                f"this provider takes {rules.call_id.wanted}."
            )
            result_path = pair.results[0].path if pair.results else None
            pair.faults += (Fault("invalid_call_id", detail, call.path if call else None, result_path),)


def _misplacement(match: CallMatch, rules: Rules, matching: Matching, dialect: Dialect) -> tuple[Fault, ...]:
    call, result, asked, answered = match.calls[0], match.results[0], match.place, match.result_place
    assert answered is not None
    reason, obstacle = "result_not_adjacent", None
    if call.server:
        if rules.adjacent and answered.said > asked.said:
            obstacle = f"the user's content at {format_path(matching.said[asked.said].path)} comes between them"
    elif answered.step != asked.step + 1 or answered.turn.role == "assistant":
        if rules.adjacent and answered.step > asked.step + 1:
            obstacle = f"{format_path(matching.steps[asked.step + 1].path)} comes between them"
        elif rules.adjacent:
            obstacle = "it comes before the call" if answered.step < asked.step else "it is in the model's own turn"
    elif rules.one_message and answered.turn is not matching.steps[answered.step]:
        obstacle = f"it is in a later message than {format_path(matching.steps[answered.step].path)}"
    elif rules.results_first and answered.after:
        reason, obstacle = (
            "result_after_content",
            f"other content, at {format_path(answered.after.path)}, comes before it",
        )
    if obstacle is None:
        return ()
    detail = (
        f"The result of the call at {format_path(call.path)} is there, at {format_path(result.path)}, but {obstacle}; "
        f"it belongs {_proper_place(match, dialect)}."
    )
    return (Fault(reason, detail, call.path, result.path),)


def _proper_place(match: CallMatch, dialect: Dialect) -> str:
    if match.calls[0].server:
        return "in the model's own content, before the user says anything more"
    return dialect.results_belong.format(format_path(match.place.turn.path))


def _named(half: Call | Result) -> str:
    if half.id:
        return repr(excerpt(half.id, 100))
    return f"a call to {excerpt(half.tool, 100)}" if half.tool else "a call without an id"
