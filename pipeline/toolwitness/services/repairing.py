"""Which histories `toolwitness repair` takes from its input, and how each is written back."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from toolwitness.errors import UserError
from toolwitness.events.models import Event, HistorySnapshot, ModelCall
from toolwitness.events.record import Record
from toolwitness.events.values import canonical, excerpt
from toolwitness.history.reading.exchange import read_exchange
from toolwitness.ledger.extraction import origin_of
from toolwitness.readers import forms
from toolwitness.readers.parsing import parse
from toolwitness.readers.scanner import Scanner
from toolwitness.readers.validation import respell_keys
from toolwitness.repair import RecordedResult, RepairResult, apply_patch, mend, results_of

_LINES = (forms.MESSAGE_LINES.name, forms.PARTIAL_LINES.name)
_STANDALONE = (*_LINES, forms.REQUEST.name, forms.EXCHANGE.name, forms.MESSAGES.name)
_THREADS_LISTED = 20


@dataclass
class Chosen:
    record: Record
    event: ModelCall | HistorySnapshot
    recorded: list[RecordedResult]

    @property
    def in_lines(self) -> bool:
        return self.record.form in _LINES

    def before_and_after(self, repair: RepairResult) -> tuple[Any, Any]:
        """Read again by the standard library, which keeps integers of any size and halves of surrogate pairs."""
        record = self.record
        before: Any
        if record.form not in (*_STANDALONE, forms.EVENT.name):
            # A span or a log holds its history in another shape than the one that the patch is for.
            before = read_exchange(self.event).body
        elif self.in_lines:
            before = [json.loads(text or b"") for _, text in Scanner(record.original).values()]
        else:
            before = json.loads(record.original)
        if record.form == forms.MESSAGES.name and isinstance(before, dict):
            assert isinstance(self.event, HistorySnapshot)
            return before, _patch_nested(before, parse(record.original), self.event.messages, repair)
        if record.form in (forms.EVENT.name, forms.EXCHANGE.name):
            # A mended request beside the answer to the original would be a record of something that never happened.
            key = "request" if isinstance(self.event, ModelCall) else "messages"
            before = respell_keys(before, (key,))[key]
            before = json.loads(before.removeprefix("\ufeff")) if isinstance(before, str) else before
        return before, apply_patch(before, repair.patch)


class RepairedHistory(NamedTuple):
    chosen: Chosen
    repair: RepairResult
    before: Any
    after: Any


class RepairedCopy(NamedTuple):
    histories: list[RepairedHistory]
    text: str
    in_lines: bool  # it is JSON Lines

    @property
    def blocks_left(self) -> int:
        return sum(len(each.repair.unmended) for each in self.histories)

    @property
    def has_unobservable(self) -> bool:
        return any(each.repair.unobservable for each in self.histories)


def repaired_copy(chosen: list[Chosen]) -> RepairedCopy:
    repairs = [(each, mend(each.event, each.recorded)) for each in chosen]
    histories = [RepairedHistory(each, repair, *each.before_and_after(repair)) for each, repair in repairs]
    in_lines = len(chosen) > 1 or chosen[0].in_lines
    values = (value for each in histories for value in (each.after if each.chosen.in_lines else [each.after]))
    text = "".join(f"{json.dumps(value, ensure_ascii=False, indent=None if in_lines else 2)}\n" for value in values)
    return RepairedCopy(histories, text, in_lines)


def choose(records: Iterable[Record], thread: str | None, *, each_record: bool) -> list[Chosen]:
    """Each conversation's latest history; with `each_record`, also every history that stands by itself."""
    conversations: defaultdict[object, list[Record]] = defaultdict(list)
    for n, record in enumerate(records):
        conversations[n if each_record and record.form in _STANDALONE else record.conversation].append(record)
    return [chosen for each in conversations.values() for chosen in _latest(each, thread)]


def _latest(records: list[Record], thread: str | None) -> Iterator[Chosen]:
    # Of two events with one id, the one with the lower digest is the one that is judged.
    judged = {record.id: record for record in sorted(records, key=lambda each: each.digest, reverse=True)}
    placed = [(origin_of(record, event), record, event) for record in judged.values() for event in record.events]
    threads: defaultdict[str, list[tuple[Record, Event]]] = defaultdict(list)
    for origin, record, event in sorted(placed, key=lambda each: each[0].order):
        threads[origin.thread].append((record, event))
    latest = {name: found for name, events in threads.items() if (found := _last_history(events))}
    if thread is None and len(latest) > 1:
        names = ", ".join(repr(excerpt(name, 100)) for name in sorted(latest)[:_THREADS_LISTED])
        raise UserError(
            f"The conversation {records[0].conversation!r} has histories in {len(latest)} threads: {names}. "
            "Choose one with --thread."
        )
    for name, (record, history) in latest.items():
        if thread in (None, name):
            yield Chosen(record, history, results_of(event for _, event in threads[name]))


def _last_history(events: list[tuple[Record, Event]]) -> tuple[Record, ModelCall | HistorySnapshot] | None:
    for record, event in reversed(events):
        if isinstance(event, HistorySnapshot) or (isinstance(event, ModelCall) and read_exchange(event).history):
            return record, event
    return None


def _patch_nested(exact: Any, read: Any, messages: list[Any], repair: RepairResult) -> Any:
    """A data set's record, with its history mended under every name that it has there."""
    if isinstance(exact, dict):
        pairs = zip(exact.items(), read.values(), strict=False)
        return exact | {key: _patch_nested(value, same, messages, repair) for (key, value), same in pairs}
    is_history = isinstance(read, list) and len(read) == len(messages)
    return apply_patch(exact, repair.patch) if is_history and canonical(read) == canonical(messages) else exact
