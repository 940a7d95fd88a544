"""Checking and mending a history before it is sent."""

import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from toolwitness.checks.repair import GUARDS
from toolwitness.dialects.shape import format_path
from toolwitness.events.models import ModelCall
from toolwitness.guards.given import GivenHistory
from toolwitness.guards.problems import Checked, Problem, problem
from toolwitness.history.incremental.summariser import Summariser
from toolwitness.history.reading.exchange import Exchange
from toolwitness.history.rules.faults import find_faults
from toolwitness.history.rules.pairing import pair_history
from toolwitness.recorder import Recorder
from toolwitness.recorder.reporter import Reporter
from toolwitness.repair import Edit, RepairResult, mend

_CHECK = "check_history"
_REMEMBERED_BYTES = 16 * 2**20

_this_thread = threading.local()


@dataclass(frozen=True, slots=True)
class HistoryEdit:
    action: str
    path: str  # in the original
    detail: str
    call_id: str | None = None


@dataclass(frozen=True, slots=True)
class Repaired:
    history: Any
    edits: tuple[HistoryEdit, ...]
    unmended: tuple[Problem, ...]
    warnings: tuple[str, ...]


def check_history(
    request_or_messages: Any,
    *,
    dialect: str | None = None,
    provider: str | None = None,
    url: str | None = None,
    recorder: Recorder | None = None,
) -> Checked:
    """Judge a request, or its messages, as about to be sent."""
    given = GivenHistory(request_or_messages, dialect, provider, url)
    problems = () if _is_sound(given.call) else tuple(_problems(given.exchange))
    if recorder:
        given.record(given.body, recorder)
        for each in _only_when_sent(given.exchange) if problems else ():
            recorder.check_result(_CHECK, each.subject, each.verdict, each.reason, detail=each.message)
    return Checked(problems)


def repair_history(
    request_or_messages: Any,
    *,
    dialect: str | None = None,
    provider: str | None = None,
    url: str | None = None,
    recorder: Recorder | None = None,
) -> Repaired:
    """Repair a copy of a request, or of its messages. No content is invented or lost."""
    given = GivenHistory(request_or_messages, dialect, provider, url)
    repair = mend(given.call)
    if recorder and repair.edits:
        _record(given, repair, recorder)
    return Repaired(
        given.with_original_objects(repair.mended),
        tuple(HistoryEdit(edit.action, edit.path, edit.detail, edit.call_id) for edit in repair.edits),
        tuple(problem(left.check, left.reason, left.path, left.why) for left in repair.unmended),
        repair.warnings + repair.unobservable,
    )


def _is_sound(call: ModelCall) -> bool:
    """Whether it has no problem at all. This reads only the messages that this thread has not checked before."""
    summariser: Summariser | None = getattr(_this_thread, "summariser", None)
    if summariser is None or summariser.memory > _REMEMBERED_BYTES:
        summariser = _this_thread.summariser = Summariser()
    exchange = summariser.read(call)
    summary = summariser.summarise(exchange)
    if (
        not (summary and exchange.history and exchange.history.has_list)
        or summary.violations
        or exchange.auto_truncation
    ):
        return False
    return all(segment.is_sound for segment in summary.segments)


def _problems(exchange: Exchange) -> Iterator[Problem]:
    if exchange.history is None and exchange.chat:
        yield problem("history", "content_not_captured", "request", "The request has no messages that can be read.")
    for each in find_faults(exchange):
        yield problem(each.check, each.reason, format_path(each.paths[0]), each.detail)
    if exchange.auto_truncation:
        yield problem("response", "auto_truncation", exchange.auto_truncation)


def _only_when_sent(exchange: Exchange) -> list[Problem]:
    """Return the problems that a snapshot of this history would not show, so that they can be reported separately.

    The request was not sent, so it is recorded as a snapshot. But a snapshot may end in the middle of a round, and no
    provider's rules apply to it.
    """
    stored = replace(exchange, sent=False, auto_truncation=None)
    shown = set(_problems(stored)) if stored.history else set()
    return [each for each in _problems(exchange) if each not in shown]


def _record(given: GivenHistory, repair: RepairResult, recorder: Recorder) -> None:
    """Record the broken history, then the edits, and then the repaired history, which resolves the findings."""
    given.record(given.body, recorder)
    blocks = [each for each in _only_when_sent(given.exchange) if each.verdict == "blocked"]
    for each in blocks:
        recorder.check_result(_CHECK, each.subject, each.verdict, each.reason, detail=each.message)
    record_edits(given.exchange, repair.edits, recorder)
    given.record(repair.mended, recorder)
    left = {each.reason for each in repair.unmended}
    for subject in sorted({each.subject for each in blocks} - {each.subject for each in blocks if each.reason in left}):
        recorder.check_result(_CHECK, subject, "passed", "repaired")


def record_edits(exchange: Exchange, edits: Iterable[Edit], recorder: Reporter) -> None:
    """Those of a repair of this history that a `history.repair` event can tell."""
    pairs = pair_history(exchange)
    uses = Counter(pair.first.id for pair in pairs)
    answered = {pair.call.id for pair in pairs if pair.call and pair.results}
    for edit in edits:
        if fields := edit.event_fields():
            # An event's id means the latest call that has it, which may not be the one that was mended.
            if uses[edit.call_id] != 1 or (edit.action == "add_result" and edit.call_id in answered):
                fields["call_id"] = None
            if edit.action == "strip_blocks" and edit.after is None:  # the piece of a stream was a whole item
                fields |= {"action": "drop_messages", "before": [edit.before], "after": []}
            recorder.history_repair(**fields, adapter=GUARDS, dialect=exchange.dialect_name)
