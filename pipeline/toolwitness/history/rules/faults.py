"""Everything that one history shows to be wrong by itself, as the guards report it and a repair leaves it."""

from collections.abc import Iterator
from typing import NamedTuple

from toolwitness.dialects.shape import Path, format_path
from toolwitness.history.reading.exchange import Exchange
from toolwitness.history.rules.pairing import Pair, pair_history
from toolwitness.history.rules.summaries import summarise_call
from toolwitness.history.rules.violations import find_violations


class HistoryFault(NamedTuple):
    check: str
    reason: str
    paths: tuple[Path, ...]  # the parts concerned, the main one first
    detail: str = ""  # empty where the catalogue's explanation says it all


def find_faults(exchange: Exchange) -> list[HistoryFault]:
    """In history order: each pair's faults, and then the violations. `blame` adds what only a refusal shows."""
    faults = [fault for pair in pair_history(exchange) for fault in _faults_of(pair)]
    for violation in find_violations(exchange):
        faults += [
            HistoryFault(violation.check, each, (violation.path,), violation.detail) for each in violation.reasons
        ]
    return faults


def _faults_of(pair: Pair) -> Iterator[HistoryFault]:
    paths = tuple(half.path for half in (pair.call, *pair.results) if half)
    yield from (HistoryFault("pairing", fault.reason, paths, fault.detail) for fault in pair.faults)
    if pair.gap == "hidden":
        yield HistoryFault("pairing", "history_not_visible", paths)
    if pair.call and (call := summarise_call(pair.call)).reasons:
        detail = f"The arguments at {format_path(paths[0])} {call.argument_fault}." if call.argument_fault else ""
        yield HistoryFault("arguments", call.reasons[0], paths[:1], detail)
