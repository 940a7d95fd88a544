"""Fitting a round's results under one cap, before they are stored."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from toolwitness.events.values import excerpt
from toolwitness.guards.attempts import Candidate, log
from toolwitness.guards.contents import recordable, text_of, value_of, with_media
from toolwitness.guards.reducers import Reducer
from toolwitness.guards.spill import SPILL_OVER_CHARS, write_spill
from toolwitness.recorder.reporter import Reporter
from toolwitness.tokenizer import load_counter


@dataclass(frozen=True)
class ToolOutput:
    """What a tool returned. `source_truncated` is whether the data source itself returned less than there is."""

    call_id: str
    tool: str
    content: Any
    is_error: bool = False
    source_truncated: bool | None = None


@dataclass(frozen=True)
class Fitted:
    """A result as it should be stored and sent."""

    call_id: str
    tool: str
    content: Any
    """The input itself, or JSON text that holds the notice: in a text block, if the input had media to keep."""
    is_error: bool = False
    tokens: int | None = None
    """The token count of `content`, or None if it was not counted."""
    notice: Mapping[str, Any] | None = None
    reduced: bool = False
    verdict: Literal["passed", "blocked", "unobservable"] = "passed"
    """Blocked if its round is still over the cap, and unobservable if it could not be counted."""
    problem: str | None = None


def compaction_threshold(input_limit: int, cap: int = 50_000) -> int:
    """The size in tokens at which to compact a history, so that one more round still fits the model's input."""
    threshold = input_limit - max(input_limit // 10, cap)
    if threshold <= 0:
        raise ValueError(f"A cap of {cap:,} leaves no room in an input limit of {input_limit:,}. Lower the cap.")
    return threshold


def fit_round(
    results: Sequence[ToolOutput],
    *,
    cap: int = 50_000,
    count_tokens: Callable[[str], int] | str | None = None,
    reducers: Mapping[str, Reducer] | None = None,
    spill: str | os.PathLike[str] | None = None,
    can_read_files: bool = False,
    recorder: Reporter | None = None,
    record_results: bool = True,
) -> list[Fitted]:
    """Bring each result, and their total, under `cap` tokens. Only a wrong setting raises.

    `count_tokens` is a function, or names a tokenizer as --tokenizer does. Without it, as much is kept as bytes
    prove to fit, which cuts results that a count might have let through. `reducers` are by tool name.
    """
    if cap < 1:
        raise ValueError(f"The cap is {cap}. Give a number of tokens of at least 1.")
    counter: Any = load_counter(count_tokens) if isinstance(count_tokens, str) else count_tokens
    candidates = []
    for result in results:
        text, error = _read(result.content)
        reducer = (reducers or {}).get(result.tool)
        candidate = Candidate(text, cap, counter, reducer, result.is_error, result.source_truncated, can_read_files)
        candidate.count_error = error
        if spill is not None and len(text) > SPILL_OVER_CHARS:
            try:
                candidate.spill = write_spill(spill, result.call_id, text, value_of(text))
            except OSError as failure:
                log.warning("The result of %r could not be spilled: %s", result.call_id, failure)
        candidates.append(candidate)

    _fit(candidates, cap)

    overflow = None
    if (total := sum(each.delivered for each in candidates)) > cap:
        overflow = (
            f"The round still has {total:,} {'tokens' if counter else 'bytes'}, over the cap of {cap:,}, "
            "and cannot be reduced further. Make fewer calls at once, or raise the cap."
        )
        log.warning("%s", overflow)
    if counter is None and any(each.reduction for each in candidates):
        log.warning("Results were reduced as if each byte were a token. With count_tokens, they might fit whole.")
    fitted = [_fitted(result, each, overflow) for result, each in zip(results, candidates, strict=True)]
    if recorder:
        with recorder.round(recorder.envelope().get("round")):
            for result, candidate, outcome in zip(results, candidates, fitted, strict=True):
                if record_results:
                    _record_result(recorder, result, candidate)
                _record_reduction(recorder, outcome, candidate)
    return fitted


def _read(content: Any) -> tuple[str, str | None]:
    try:
        return text_of(content), None
    except Exception as error:
        return "", f"the content cannot be written as JSON ({type(error).__name__})"


def _fit(candidates: list[Candidate], cap: int) -> None:
    """Reduce the results until the round fits the cap.

    First replace the largest results with stubs until the round fits. That decides which ones are reduced. Then those
    share the room that is left, and each grows back into the fullest version that fits.
    """
    for each in candidates:
        if each.weight > cap:
            each.count()
        if each.weight > cap:
            each.reduce_to_stub()
    whole = [each for each in candidates if not each.reduction]
    total = sum(each.delivered for each in candidates)

    # Bytes overstate tokens, so count results, largest first, until the total is known to fit. If an oversize result is
    # already a stub, go on until half the cap is known to be free for its preview.
    proven_at = cap if len(whole) == len(candidates) else cap // 2
    for each in sorted(whole, key=lambda each: -each.weight):
        if total <= proven_at:
            break
        total -= each.weight
        each.count()
        total += each.weight

    for each in sorted(whole, key=lambda each: -each.weight):
        if total <= cap or each.weight > cap:
            break
        each.reason = "round_total_overflow"
        if not each.reduce_to_stub():  # stop: no smaller result may be reduced while this one is whole
            break
        total -= each.weight - each.delivered

    stubs = sorted((each for each in candidates if each.reduction), key=lambda each: each.weight)
    for place, each in enumerate(stubs):
        total += each.grow((cap - total) // (len(stubs) - place))


def _fitted(result: ToolOutput, candidate: Candidate, overflow: str | None) -> Fitted:
    given = (result.call_id, result.tool)
    if candidate.count_error:
        problem = f"The result was passed whole, because it could not be counted: {excerpt(candidate.count_error)}"
        log.warning("%r: %s", result.call_id, problem)
        return Fitted(*given, result.content, result.is_error, verdict="unobservable", problem=problem)
    verdict: Literal["blocked", "passed"] = "blocked" if overflow else "passed"
    if reduction := candidate.reduction:
        content = with_media(reduction.text, result.content)
        return Fitted(*given, content, result.is_error, reduction.tokens, reduction.notice, True, verdict, overflow)
    return Fitted(*given, result.content, result.is_error, candidate.tokens, verdict=verdict, problem=overflow)


def _record_result(recorder: Reporter, result: ToolOutput, candidate: Candidate) -> None:
    unreadable = candidate.count_error and not candidate.text
    recorder.tool_result(
        result.call_id,
        None if unreadable else recordable(result.content, candidate.text),
        is_error=result.is_error,
        tokens=candidate.tokens,
        count_error=candidate.count_error,
        source_truncated=result.source_truncated,
    )


def _record_reduction(recorder: Reporter, fitted: Fitted, candidate: Candidate) -> None:
    if reduction := candidate.reduction:
        recorder.tool_reduction(
            fitted.call_id,
            reducer=reduction.reducer,
            generic=reduction.generic,
            level=reduction.notice["level"],
            reason=candidate.reason,
            cap=candidate.cap,
            tokens_before=candidate.tokens,
            tokens_after=reduction.tokens,
            content=reduction.text,
            notice=reduction.notice,
            source_truncated=candidate.source_truncated,
            spill=candidate.spill,
            can_read_files=candidate.can_read_files,
        )
