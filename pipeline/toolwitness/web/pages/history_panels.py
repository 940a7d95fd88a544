"""The panels that show the messages round a fault."""

from collections.abc import Container, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any

from toolwitness.events.models import ToolCall
from toolwitness.events.values import counted, excerpt
from toolwitness.services.transcript import TranscriptItem, TranscriptReader
from toolwitness.subjects.differences import in_words
from toolwitness.web.pages.finding_events import FindingEvents
from toolwitness.web.pages.panels import Panel
from toolwitness.web.pages.transcript import Entry, abridged, entry_of, gap

_EVENTS_SEARCHED = 100
_MARKS_SHOWN = 4
_CHANGES_SHOWN = 8


def history_panels(case: FindingEvents) -> Iterator[Panel]:
    """Show the history around the subject in the order in which it was sent, which the timeline does not keep."""
    for reading in case.readings[:1]:
        if (exchange := reading.exchange) is None or not (exchange.history and exchange.history.messages):
            return
        items = [item for item in TranscriptReader().items(reading.record) if item.part]
        marks = [n for n, item in enumerate(items) if item.part and case.subject.is_part(reading.row.id, item.part)]
        near = {place + step for place in marks[:_MARKS_SHOWN] or [len(items) - 2] for step in range(-2, 4)}
        entries = [
            entry_of(item, reading.row) if place in near else Entry("gap", "", row=reading.row, place=item.place)
            for place, item in enumerate(items)
        ]
        for place in marks:
            entries[place].marked = True
        if entries := abridged(entries, near, partial(_messages_left_out, items, near)):
            entries += [Entry("gap", "It ends here")] * (entries[-1].kind != "gap")
            title = f"The history as it was {'sent' if exchange.sent else 'stored'}"
            yield Panel(title, f"event {excerpt(reading.row.id, 60)}", entries=entries)


def _messages_left_out(items: Sequence[TranscriptItem], shown: Container[int], hidden: range) -> str:
    """A message may have several parts, and some of them may be shown."""
    paths = [item.part.path if item.part else () for item in items]
    messages = [path[: 1 if path[:1] == ("response",) else 2] for path in paths]
    begun = {message for place, message in enumerate(messages) if place in shown}
    whole, parts = {messages[place] for place in hidden} - begun, sum(messages[place] in begun for place in hidden)
    return " and ".join([counted(len(whole), "message")] * bool(whole) + [counted(parts, "more part")] * bool(parts))


def steps_panels(case: FindingEvents) -> Iterator[Panel]:
    """Where no history was recorded, a missing result is proven by what came after the call."""
    calls = [event for event in case.events if isinstance(event, ToolCall) and case.subject.is_call(event.call_id)]
    if not calls:
        return
    call, own, entries = calls[0], case.readings[0], list[Entry]()
    thread = call.thread or call.agent
    for row, record in case.timeline.records(case.timeline.starting(own.row.number, _EVENTS_SEARCHED)):
        rounds = {event.round for event in record.events if (event.thread or event.agent) == thread}
        is_later = not rounds <= {None, call.round}
        for item in islice(TranscriptReader().items(record), _CHANGES_SHOWN) if is_later or row == own.row else ():
            if item.part:
                entries.append(entry := entry_of(item, row))
                entry.marked = case.subject.is_part(row.id, item.part)
        if is_later and entries and entries[-1].row == row:
            yield Panel("The call, and the later round that proves it unanswered", entries=entries)
            return
    yield Panel("The call", entries=entries)


def changes_panel(case: FindingEvents, changes: dict[str, Any]) -> Panel:
    readings = [each for each in case.readings if each.exchange and each.exchange.history]
    entries: list[Entry] = []
    if len(readings) == 2:
        refused, accepted = readings
        for name, reading in (("removed", accepted), ("altered", refused), ("added", refused)):
            items = [
                item
                for item in TranscriptReader().items(reading.record)
                if item.part and len(path := item.part.path) > 1 and path[0] != "response"
                if any(first <= int(path[1]) <= last for first, last in changes[name])
            ]
            if shown := [entry_of(item, reading.row) for item in items[: _CHANGES_SHOWN + 1]]:
                entries += [Entry("gap", name.capitalize()), *shown[:_CHANGES_SHOWN]]
                rest = _messages_left_out(items, range(_CHANGES_SHOWN), range(_CHANGES_SHOWN, len(items)))
                entries += [gap(rest, shown[-1])] * bool(rest)
    return Panel("What changed since the last accepted request", in_words(changes), entries=entries)
