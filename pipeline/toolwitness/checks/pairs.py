"""The pairs of one history or reply, with the `pairing` faults that it shows by itself."""

import re
from collections import deque

from toolwitness.checks.matching import Matching, Use
from toolwitness.checks.structure import Fault, Pair, provider_rules, refusal_text
from toolwitness.dialects.providers import Rules
from toolwitness.dialects.refusals import refused_id_form, refuses_turn_order
from toolwitness.dialects.shape import Call, Exchange, History, Result, Turn, format_path
from toolwitness.events.models import DialectName
from toolwitness.events.values import excerpt

_WHERE_RESULTS_GO: dict[DialectName, str] = {
    "anthropic": "at the start of the user turn right after {}",
    "openai-chat": "among the tool messages right after {}",
    "openai-responses": "among the outputs right after {} and the other calls of its round",
    "gemini": "in the user turn right after {}",
    "bedrock": "with all of its round's results in the one user message right after {}",
    "langchain": "among the tool messages right after {}",
    "otel": "right after {}",
}


def pair_history(exchange: Exchange) -> list[Pair]:
    history = exchange.history
    if history is None:
        return []
    matching = Matching(history.turns, history.dialect, has_gaps=history.has_gaps)
    pairs = [_pair(use, matching, history, exchange.sent) for use in matching.uses]
    _mark_mismatches(pairs, matching.uses)
    if (rules := provider_rules(exchange)) is not None:
        # Across a hole, a result may belong to another use of the id, so its place proves nothing.
        _apply(Rules(call_id=rules.call_id) if history.has_gaps else rules, pairs, matching, history.dialect)
        for shown in _rules_shown_by_refusal(exchange):
            if not any(pair.faults for pair in pairs):
                _apply(shown, pairs, matching, history.dialect)
    return pairs


def pair_reply(exchange: Exchange) -> list[Pair]:
    if exchange.answer is None or not exchange.answer.turns:
        return []
    parts = [part for turn in exchange.answer.turns for part in turn.parts]
    pairs = []
    for use in Matching([Turn(("response",), "assistant", parts)], exchange.dialect or "openai-chat").uses:
        pair = Pair(use.calls[0] if use.calls else None, use.results, 0, _repeats(use))
        pair.gap = "hidden" if not use.calls else None if use.results else "pending"
        pairs.append(pair)
    return pairs


def _pair(use: Use, matching: Matching, history: History, sent: bool) -> Pair:
    pair = Pair(use.calls[0] if use.calls else None, use.results, use.round, _repeats(use))
    if pair.call is None:
        result = use.results[0]
        # Instrumentations leave out LangChain's invalid calls, but keep the results that it adds for them.
        omitted = result.added and history.dialect == "otel"
        if history.partial or omitted or (result.server and history.dialect != "anthropic"):
            pair.gap, pair.faults = "hidden", ()
        else:
            detail = (
                f"The result at {format_path(result.path)} answers {_named(result)}, but no such call comes before it."
            )
            pair.faults += (Fault("orphan_result", detail, None, result.path),)
    elif not use.results:
        call = pair.call
        # A server call stays open while only results follow it.
        went_on = len(matching.said) > use.place.said if call.server else sent or matching.last_spoken > use.place.step
        if call.asynchronous or not went_on:
            pair.gap = "pending"
        elif history.partial or (call.server and history.dialect != "anthropic"):
            pair.gap = "hidden"
        else:
            detail = (
                f"The call at {format_path(call.path)} has no result; it belongs {_proper_place(use, history.dialect)}."
            )
            pair.faults += (Fault("missing_result", detail, call.path, None),)
    return pair


def _repeats(use: Use) -> tuple[Fault, ...]:
    calls, results = use.calls, use.results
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
    if calls and len(final) > len(calls):
        surplus = final[len(calls)]
        detail = (
            f"The call at {format_path(calls[0].path)} is answered at {format_path(final[0].path)} "
            f"and again at {format_path(surplus.path)}; it may have only one result."
        )
        faults.append(Fault("duplicate_result", detail, call_path, surplus.path))
    return tuple(faults)


def _mark_mismatches(pairs: list[Pair], uses: list[Use]) -> None:
    """Tie each unanswered call to a stray result that stands among its round's results."""
    unanswered: dict[int | None, deque[Pair]] = {}
    for pair, use in zip(pairs, uses, strict=True):
        if pair.call and not pair.results and not (pair.call.server or pair.call.asynchronous or pair.gap == "hidden"):
            unanswered.setdefault(use.round, deque()).append(pair)
        elif not pair.call and pair.faults and (waiting := unanswered.get(use.follows)):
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


def _rules_shown_by_refusal(exchange: Exchange) -> list[Rules]:
    """The rules that could explain this request's own refusal, likeliest first."""
    error = refusal_text(exchange, "refused_pairing")
    if error is None or refuses_turn_order(error):
        return []
    if form := refused_id_form(error):
        return [Rules(call_id=form)]
    if exchange.history is None or exchange.history.partial:
        return []  # the cause may be in the part that is not visible
    # Elsewhere each result is a message of its own.
    can_be_split = exchange.history.dialect in ("gemini", "bedrock", "anthropic")
    return [Rules(adjacent=True), Rules(results_first=True), *[Rules(one_message=True)] * can_be_split]


def _apply(rules: Rules, pairs: list[Pair], matching: Matching, dialect: DialectName) -> None:
    fits = re.compile(rules.call_id.pattern).fullmatch if rules.call_id else None
    for pair, use in zip(pairs, matching.uses, strict=True):
        call = pair.call
        if call and pair.results and not call.asynchronous:
            pair.faults += _misplacement(use, rules, matching, dialect)
        half = call or pair.results[0]
        if fits and rules.call_id and not half.server and not fits(half.id or ""):
            found = f"the id {excerpt(half.id, 100)!r} ({len(half.id)} characters)" if half.id else "no id"
            detail = (
                f"The {'call' if call else 'result'} at {format_path(half.path)} has {found}; "
                f"this provider takes {rules.call_id.wanted}."
            )
            result_path = pair.results[0].path if pair.results else None
            pair.faults += (Fault("invalid_call_id", detail, call.path if call else None, result_path),)


def _misplacement(use: Use, rules: Rules, matching: Matching, dialect: DialectName) -> tuple[Fault, ...]:
    call, result, asked, answered = use.calls[0], use.results[0], use.place, use.result_place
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
        f"it belongs {_proper_place(use, dialect)}."
    )
    return (Fault(reason, detail, call.path, result.path),)


def _proper_place(use: Use, dialect: DialectName) -> str:
    if use.calls[0].server:
        return "in the model's own content, before the user says anything more"
    return _WHERE_RESULTS_GO[dialect].format(format_path(use.place.turn.path))


def _named(half: Call | Result) -> str:
    if half.id:
        return repr(excerpt(half.id, 100))
    return f"a call to {excerpt(half.tool, 100)}" if half.tool else "a call without an id"
