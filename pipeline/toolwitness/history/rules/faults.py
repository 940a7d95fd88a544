"""Everything that one history shows to be wrong by itself, as the guards report it and a repair leaves it."""

from collections.abc import Iterator
from typing import NamedTuple

from toolwitness.dialects.shape import Path, format_path
from toolwitness.history.reading.exchange import Exchange
from toolwitness.history.rules.pairing import Pair, pair_history
from toolwitness.history.rules.summaries import summarise_call
from toolwitness.history.rules.violations import find_violations


class HistoryProblem(NamedTuple):
    check: str
    reason: str
    paths: tuple[Path, ...]  # the parts concerned, the main one first
    detail: str = ""  # empty where the catalogue's explanation says it all


def find_problems(exchange: Exchange) -> list[HistoryProblem]:
    """In history order: each pair's problems, and then the violations. `blame` adds what only a refusal shows."""
    problems = [problem for pair in pair_history(exchange) for problem in _problems_of(pair)]
    for violation in find_violations(exchange):
        problems += [HistoryProblem("history", each, (violation.path,), violation.detail) for each in violation.reasons]
    return problems


def _problems_of(pair: Pair) -> Iterator[HistoryProblem]:
    paths = tuple(half.path for half in (pair.call, *pair.results) if half)
    yield from (HistoryProblem("pairing", fault.reason, paths, fault.detail) for fault in pair.faults)
    if pair.gap == "hidden":
        yield HistoryProblem("pairing", "history_not_visible", paths)
    if pair.call and (call := summarise_call(pair.call)).reasons:
        detail = f"The arguments at {format_path(paths[0])} {call.problem}." if call.problem else ""
        yield HistoryProblem("arguments", call.reasons[0], paths[:1], detail)
