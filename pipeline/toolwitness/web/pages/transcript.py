"""The transcript as the entries of a page, with a finding's subject marked."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic_core import from_json

from toolwitness.dialects.fields import mapping
from toolwitness.dialects.shape import Block, Call, Part, Path, Result, Role, format_path
from toolwitness.events.models import Event, HistorySnapshot, ModelCall, RunFailure, ToolCall, ToolResult
from toolwitness.events.summaries import cut, summarise
from toolwitness.events.values import as_text, excerpt
from toolwitness.findings.finding import Finding
from toolwitness.history.exchange import Exchange, read_exchange
from toolwitness.history.transcript import Line, LineCounter, content_of, lines_of, summarise_exchange
from toolwitness.store.timeline import EventPreview

APPROVAL_TITLES = {"pending": "Awaiting approval", "denied": "Call denied"}

_ENTRY_CHARS = 600
_PATHS = ("path", "call_path", "result_path")
_PARTS_JUDGED: dict[str, tuple[type, ...]] = {
    "pairing": (Call, Result),
    "arguments": (Call,),
    "size": (Result,),
    "execution": (Call, Result),
}
_TITLES = {
    "log.line": "Log line",
    "tool.call": "Call",
    "tool.result": "Result",
    "tool.reduction": "Reduction",
    "model.call": "Model call",
    "history.snapshot": "Stored history",
    "history.repair": "Repair",
    "citation.check": "Citation check",
    "draft.decision": "Draft decision",
    "routing.config": "Routing config",
    "check.result": "Own check",
    "run.failure": "Run failed",
}


@dataclass(slots=True)
class Entry:
    kind: Literal["user", "assistant", "system", "tool", "block", "call", "result", "event", "gap"]
    title: str
    text: str = ""
    label: str = ""  # a call's id, or a block's type
    path: str = ""
    failed: bool = False
    marked: bool = False
    preview: EventPreview | None = None  # on the one entry that stands for the event itself
    start: int | None = None  # for a gap, the number of its first event
    findings: list[Finding] = field(default_factory=list)


@dataclass(slots=True)
class ShownEvent:
    """One event, read once for both the timeline and the evidence."""

    preview: EventPreview
    event: Event | None
    exchange: Exchange | None

    @classmethod
    def all_of(cls, previews: Sequence[EventPreview]) -> list["ShownEvent"]:
        """Return the events of each original, or one item without an event if it has none.

        A tool's span holds a call and a result, and a log line may hold more.
        """
        return [
            cls(preview, event, read_exchange(event) if isinstance(event, ModelCall | HistorySnapshot) else None)
            for preview in previews
            for event in (preview.record and preview.record.events) or (None,)
        ]

    def opening(self) -> str:
        """Return the start of an original, or of its content if it is a tool result too large to read whole."""
        head = self.preview.head.decode(errors="ignore")
        with suppress(ValueError):
            if self.preview.record is None and self.preview.type == "tool.result":
                return as_text(mapping(from_json(head, allow_partial="trailing-strings")).get("content") or head)
        return head


class Highlight:
    """Which calls, results and blocks a finding is about."""

    def __init__(self, finding: Finding) -> None:
        self.finding = finding
        self._ids = {finding.subject, re.sub(r"#\d+$", "", finding.subject)}
        self._kinds = _PARTS_JUDGED.get(finding.check, ())
        self._paths = [_steps(path) for name in _PATHS if isinstance(path := finding.evidence.get(name), str)]

    def is_call(self, call_id: str | None) -> bool:
        return call_id in self._ids

    def is_part(self, event: str, part: Part) -> bool:
        if event not in self.finding.events:
            return False
        named = not isinstance(part, Block) and isinstance(part, self._kinds) and part.id in self._ids
        if self._paths and part.path and event == self.finding.events[0]:
            # The path may lead to a whole message, or into one of the part's fields.
            at_path = any(part.path[: len(path)] == path[: len(part.path)] for path in self._paths)
            return at_path or (named and self.finding.reason.startswith("duplicate"))
        return named


def _steps(spelled: str) -> Path:
    return tuple(int(step) if step.isdecimal() else step for step in re.findall(r"[^.\[\]]+", spelled))


def entry_of(role: Role, part: Part) -> Entry:
    if isinstance(part, Call):
        entry = Entry("call", f"Call {cut(part.tool)}", _shown(part.arguments), cut(part.id))
    elif isinstance(part, Result):
        title = "Added result" if part.added else "Error result" if part.is_error else "Result"
        entry = Entry("result", title, _shown(part.text), cut(part.id or part.tool), failed=part.is_error)
    elif part.kind == "text":
        entry = Entry(role, role.capitalize(), _shown(content_of(part)))
    else:
        entry = Entry("block", role.capitalize(), "" if part.kind == "media" else _shown(part.raw), cut(part.type))
    entry.path = format_path(part.path)
    return entry


def gap(count: int, noun: str, start: int | None = None) -> Entry:
    return Entry("gap", f"{count:,} {noun}{'s' * (count != 1)} not shown", start=start)


def entry_for(finding: Finding, entries: Sequence[Entry]) -> Entry:
    """Return the entry that the finding is about, among those of one original. If none matches, return the last."""
    subject, kind = Highlight(finding), "result" if finding.check == "size" else "call"
    return max(reversed(entries), key=lambda each: (named := subject.is_call(each.label), named and each.kind == kind))


class TranscriptView:
    def __init__(
        self, readings: Sequence[ShownEvent], subject: Highlight | None = None, *, parts_per_event: int
    ) -> None:
        self.entries: list[Entry] = []
        self._subject, self._parts_per_event = subject, parts_per_event
        self._entry_by_line: dict[tuple[int, int], Entry | None] = {}
        self._reported = LineCounter()
        numbers = sorted(reading.preview.number for reading in readings)
        for reading, number, previous in zip(readings, numbers, [*numbers[:1], *numbers], strict=False):
            if number > previous + 1:
                self.entries.append(gap(number - previous - 1, "event", previous + 1))
            self._add(reading)
        if subject and subject.finding.events and not any(entry.marked for entry in self.entries):
            last = {entry.preview.digest: entry for entry in self.entries if entry.preview}
            for entry in last.values():
                entry.marked = entry.preview is not None and entry.preview.id == subject.finding.events[0]

    def _add(self, reading: ShownEvent) -> None:
        preview, event, exchange = reading.preview, reading.event, reading.exchange
        own = Entry("event", _TITLES.get(event.type if event else preview.type, "Unreadable input"), preview=preview)
        if event is None:
            problem = preview.record and preview.record.problem
            own.text, own.failed = (
                _shown(problem.detail) if problem else reading.opening()[:_ENTRY_CHARS],
                bool(problem),
            )
            own.label = "" if problem else f"the start of {preview.size:,} bytes"
            own.kind = "result" if preview.type == "tool.result" and not problem else "event"
            self.entries.append(own)
        elif exchange and isinstance(event, ModelCall | HistorySnapshot):
            own.text = summarise_exchange(event, exchange)
            own.failed = bool(exchange.answer and exchange.answer.outcome != "completed")
            history, reply = lines_of(event, exchange)
            self._add_lines(preview, history)
            self.entries.append(own)
            self._add_lines(preview, reply)
        elif isinstance(event, ToolCall | ToolResult):
            self._add_reported(preview, event)
        else:
            own.text, own.failed = summarise(event), isinstance(event, RunFailure)
            self.entries.append(own)

    def _add_reported(self, preview: EventPreview, event: ToolCall | ToolResult) -> None:
        key, _, part = self._reported.reported(event)
        entry = self._entry_by_line.get(key)
        if entry is None or entry.preview:
            entry = self._entry_by_line[key] = entry_of("tool", part)
            self.entries.append(entry)
        if isinstance(event, ToolResult) and event.approval:
            entry.title = APPROVAL_TITLES[event.approval]
        entry.preview = preview
        entry.marked |= self._is_subject(preview, part)

    def _add_lines(self, preview: EventPreview, lines: list[Line]) -> None:
        new = []
        for key, role, part in lines:
            marked = self._is_subject(preview, part)
            if earlier := self._entry_by_line.get(key):
                earlier.marked |= marked
            elif marked or key not in self._entry_by_line:
                self._entry_by_line[key] = None
                new.append((key, role, part, marked))
        marks = [place for place, (*_, marked) in enumerate(new) if marked][:5]
        near = {place + step for place in marks for step in range(-4, 5)}
        skipped = 0
        for place, (key, role, part, marked) in enumerate(new):
            if place < len(new) - self._parts_per_event and place not in near:
                skipped += 1
                continue
            if skipped:
                self.entries.append(gap(skipped, "message"))
                skipped = 0
            entry = self._entry_by_line[key] = entry_of(role, part)
            entry.marked = marked
            self.entries.append(entry)

    def _is_subject(self, preview: EventPreview, part: Part) -> bool:
        return self._subject is not None and self._subject.is_part(preview.id, part)


def _shown(value: Any) -> str:
    return "" if value is None else excerpt(as_text(value), _ENTRY_CHARS)
