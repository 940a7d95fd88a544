"""The transcript as the entries of a page, with each finding on the entry that it is about."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal

from toolwitness.dialects import result_text
from toolwitness.dialects.fields import decoded, mapping
from toolwitness.dialects.results import is_media
from toolwitness.dialects.shape import Block, Call, Part, Path, Result, format_path
from toolwitness.events.models import HistorySnapshot, ModelCall, RunFailure, ToolResult
from toolwitness.events.record import Record, SpanRole
from toolwitness.events.summaries import cut, summarise
from toolwitness.events.values import excerpt, unescaped
from toolwitness.findings.finding import Finding
from toolwitness.history.transcript.lines import summarise_exchange
from toolwitness.history.transcript.places import PartKey
from toolwitness.readers.otlp.records import OUTLINE
from toolwitness.services.transcript import TranscriptItem, TranscriptReader, logged_message
from toolwitness.store.reads.timeline import EventRow, StoredTimeline
from toolwitness.store.reads.words import Words, marked_parts
from toolwitness.web.pages.media import Media, media_in, media_of
from toolwitness.web.pages.passages import MEDIA_SHOWN, readable

APPROVAL_TITLES = {"pending": "Awaiting approval", "denied": "Call denied"}
PARTS_JUDGED: dict[str, tuple[type, ...]] = {
    "pairing": (Call, Result),
    "arguments": (Call,),
    "size": (Result,),
    "execution": (Call, Result),
}

_PROSE, _DATA = (2000, 30), (600, 10)  # the characters and the lines that an entry shows
_OWN_THREAD = "thread "
_PATHS = ("path", "call_path", "result_path")
_TITLES = {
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


@dataclass(slots=True, eq=False)
class Entry:
    kind: Literal["user", "assistant", "system", "tool", "thinking", "block", "call", "result", "event", "gap"]
    title: str
    text: str = ""
    parts: Sequence[tuple[str, bool]] = ()  # if it has the words that are sought: the text, and where they are
    label: str = ""  # a call's id, or a block's type
    path: str = ""
    length: int = 0  # of the whole text, if only its start is shown
    media: Sequence[tuple[str, bool]] = ()  # each one's description, and whether it can be shown as a picture
    row: EventRow | None = None  # the event that shows it; for a gap, the first that is left out
    place: int = 0  # among that event's items
    is_event: bool = False  # it stands for the event, and not just for a part of its history
    has_history: bool = False
    thread: str = ""  # empty for the main one
    failed: bool = False
    marked: bool = False
    quiet: bool = False  # bookkeeping, which a reader can skip
    repeated: bool = False  # an earlier page has it too
    findings: list[Finding] = field(default_factory=list)


class Highlight:
    """Which calls, results and blocks a finding is about."""

    def __init__(self, finding: Finding, paths: Sequence[Path] = ()) -> None:
        self.finding = finding
        self.ids = {finding.subject, re.sub(r"#\d+$", "", finding.subject)}
        self._kinds = PARTS_JUDGED.get(finding.check, ())
        stated = [_steps(path) for name in _PATHS if isinstance(path := finding.evidence.get(name), str)]
        self.paths = stated or list(paths)

    def is_call(self, call_id: str | None) -> bool:
        return call_id in self.ids

    def is_part(self, event: str, part: Part) -> bool:
        if event not in self.finding.events:
            return False
        named = not isinstance(part, Block) and isinstance(part, self._kinds) and part.id in self.ids
        if self.paths and part.path and event == self.finding.events[0]:
            # The path may lead to a whole message, or into one of the part's fields.
            at_path = any(part.path[: len(path)] == path[: len(part.path)] for path in self.paths)
            return at_path or (named and self.finding.reason.startswith("duplicate"))
        return named


def _steps(spelled: str) -> Path:
    return tuple(int(step) if step.isdecimal() else step for step in re.findall(r"[^.\[\]]+", spelled))


def text_of(item: TranscriptItem) -> str:
    part = item.part
    if isinstance(part, Call):
        return "" if part.arguments is None else readable(part.arguments)
    if isinstance(part, Result):
        return readable(part.text or "")
    if part is None:
        return ""
    if part.kind == "media":  # a document may hold plain text
        return (result_text(part.raw) or "") if is_media(mapping(part.raw)) else ""
    return readable(part.text if part.kind in ("text", "thinking") else part.raw)


def media_shown(item: TranscriptItem) -> list[Media]:
    part = item.part
    if isinstance(part, Block) and part.kind == "media":
        return [media_of(mapping(part.raw))]
    if isinstance(part, Result):
        recorded = [item.raw, decoded(part.text)]  # a span holds its blocks as JSON in a string
        return next(filter(None, (list(islice(media_in(each), MEDIA_SHOWN)) for each in recorded)), [])
    return []


def entry_of(item: TranscriptItem, row: EventRow, sought: Words | None = None) -> Entry:
    """For an item that is a part."""
    part = item.part
    assert part
    if isinstance(part, Call):
        entry = Entry("call", f"Call {cut(part.tool)}", label=cut(part.id))
    elif isinstance(part, Result):
        title = "Added result" if part.added else "Error result" if part.is_error else "Result"
        entry = Entry("result", title, label=cut(part.id or part.tool), failed=part.is_error)
    elif part.kind in ("text", "media"):
        entry = Entry(item.role, item.role.capitalize())
    elif part.kind == "thinking":
        entry = Entry("thinking", "Thinking", quiet=not part.text)
    else:
        entry = Entry("block", item.role.capitalize(), label=cut(part.type))
    if isinstance(item.event, ToolResult) and item.event.approval:
        entry.title = APPROVAL_TITLES[item.event.approval]
    text, (chars, lines) = text_of(item), _PROSE if entry.kind in ("user", "assistant") else _DATA
    entry.text = "\n".join(text[:chars].split("\n")[:lines])
    if sought and sought.are_in(text):
        entry.text = entry.text if sought.are_in(entry.text) else sought.passage(text, chars)
        entry.parts = marked_parts(entry.text, sought.marks(entry.text))
    entry.length = len(text) * (entry.text != text)
    entry.media = [(each.description, bool(each.picture_type)) for each in media_shown(item)]
    entry.path, entry.row, entry.place, entry.is_event = format_path(part.path), row, item.place, bool(item.event)
    return entry


def _own_entry(item: TranscriptItem, row: EventRow, record: Record) -> Entry:
    event, exchange = item.event, item.exchange
    entry = Entry("event", _TITLES.get(event.type, "") if event else "", row=row, place=item.place, is_event=True)
    if exchange and isinstance(event, ModelCall | HistorySnapshot):
        entry.text, entry.has_history = summarise_exchange(event, exchange), exchange.history is not None
        entry.failed = bool(exchange.answer and exchange.answer.outcome != "completed")
        entry.quiet = not entry.failed
    elif event:
        entry.text, entry.failed = unescaped(summarise(event)), isinstance(event, RunFailure)
    elif record.error:
        entry.title, entry.text, entry.failed = "Unreadable input", excerpt(record.error.detail, 600), True
    elif record.type == OUTLINE and (role := record.role):
        entry.title, entry.label = f"End of {'an agent' if role.kind == 'agent' else 'a step'}", cut(role.agent)
        entry.text, entry.failed, entry.quiet = excerpt(role.error or "", 600), bool(role.error), not role.error
    else:
        entry.title, entry.quiet = "Log line", True
        if logged := logged_message(record):
            entry.label, entry.text = cut(logged.kind), excerpt(logged.note)
    return entry


def gap(what: str, first: Entry | None = None) -> Entry:
    entry = Entry("gap", f"{what} not shown")
    entry.row, entry.place = (first.row, first.place) if first else (None, 0)
    return entry


def abridged(entries: Sequence[Entry], places: Iterable[int], left_out: Callable[[range], str]) -> list[Entry]:
    """The entries at these places, with a gap that leads to each stretch of the others."""
    shown, previous = [], -1
    for place in sorted({place for place in places if 0 <= place < len(entries)} | {len(entries)}):
        if place > previous + 1:
            shown.append(gap(left_out(range(previous + 1, place)), entries[previous + 1]))
        shown += entries[place : place + 1]
        previous = place
    return shown


class ThreadNames:
    """Names the sub-agent or other thread of an event. The conversation's main thread has no name."""

    def __init__(self, timeline: StoredTimeline, rows: Sequence[EventRow]) -> None:
        self._main = timeline.first_agent()
        self._speakers = timeline.speakers({row.id for row in rows})
        self._by_parent: dict[tuple[str, str], str] = {}

    def of(self, record: Record) -> str:
        if (logged := logged_message(record)) and logged.sub_agent is not None:
            return logged.sub_agent
        if record.role and record.place:
            # Only the findings of calls name a thread, so other spans take that of an earlier one beside them.
            parent = record.place.trace, record.place.parent
            name = self._of_span(record.id, record.role)
            if parent[1] and name.startswith(_OWN_THREAD):
                self._by_parent[parent] = name
            return name or self._by_parent.get(parent, "")
        for event in record.events[:1]:
            return event.thread if event.thread and event.thread != event.agent else self._unless_main(event.agent)
        return ""

    def _of_span(self, event: str, role: SpanRole) -> str:
        agent, thread = self._speakers.get(event, ("", ""))
        is_apart = thread not in ("", role.service) and not (role.agent and role.agent == self._main)
        return self._unless_main(role.agent or agent) or (_OWN_THREAD + thread if is_apart else "")

    def _unless_main(self, agent: str | None) -> str:
        return agent if agent and self._main and agent != self._main else ""


class TranscriptView:
    """Events in, entries out. A part that several events repeat stands once, where it was first shown."""

    def __init__(self, threads: ThreadNames, subject: Highlight | None = None, sought: Words | None = None) -> None:
        self._sought = sought
        self.entries: list[Entry] = []
        self.linked: Entry | None = None  # the one that the address of the page names
        self._threads, self._subject, self._reader = threads, subject, TranscriptReader()
        self._known: dict[PartKey, Entry | None] = {}  # None for a part that an earlier page has
        self._own: dict[str, list[Entry]] = {}  # by event: the entries that it added or stands for
        self._halves: dict[tuple[str, str, str], Entry] = {}  # the latest call or result, by thread, kind and id
        self._thread_of: dict[str, str] = {}  # by event

    def skip(self, record: Record) -> None:
        """Note what an event before the page has shown."""
        for item in self._reader.items(record, self._known):
            if item.key:
                self._known[item.key] = None

    def add(self, row: EventRow, record: Record, faults: Sequence[Finding] = (), *, linked: int | None = None) -> None:
        """`faults` are the findings that this event is the first to show, other than passes.

        `linked` is the place of an item that must be shown, even if an earlier page has it.
        """
        subject, self._thread_of[row.id] = self._subject, cut(self._threads.of(record))
        is_named = subject is not None and row.id in subject.finding.events
        unplaced = _Unplaced(faults)
        for item in self._reader.items(record, () if unplaced or is_named or linked is not None else self._known):
            part = item.part
            findings = unplaced.take(row.id, part) if part else []
            marked = bool(subject and part and subject.is_part(row.id, part))
            entry = self._known.get(item.key) if item.key else None
            is_repeat = item.key in self._known and not item.event
            if is_repeat and entry is None and not (findings or marked or item.place == linked):
                continue
            entry = self._enter(item, entry, row, record, is_repeat=is_repeat)
            if item.place == linked:
                self.linked = entry
            entry.marked |= marked
            entry.findings += findings
        for finding in unplaced.rest():
            self.place(finding)

    def _enter(
        self, item: TranscriptItem, entry: Entry | None, row: EventRow, record: Record, *, is_repeat: bool
    ) -> Entry:
        """The item's entry: the one that it has already, or a new one."""
        own, thread = self._own.setdefault(row.id, []), self._thread_of[row.id]
        if entry is None or (item.event and entry.is_event):
            entry = entry_of(item, row, self._sought) if item.part else _own_entry(item, row, record)
            entry.thread, entry.repeated = thread, is_repeat
            self.entries.append(entry)
            own.append(entry)
        elif item.event:  # a history showed this call or result before its own event did
            entry.row, entry.place, entry.is_event = row, item.place, True
            entry.title = entry_of(item, row).title
            own.append(entry)
        if item.key:
            self._known[item.key] = entry
        if entry.kind in ("call", "result"):
            self._halves[thread, entry.kind, entry.label] = entry
        return entry

    def place(self, finding: Finding) -> None:
        """Put a finding on its call or result, or else on the event that first shows it."""
        own = self._own.get(event := finding.events[0], [])
        kinds = ("result", "call") if finding.check == "size" else ("call", "result")
        labels = [cut(name) for name in sorted(Highlight(finding).ids)] if finding.check in PARTS_JUDGED else []
        candidates = (
            *(each for kind in kinds for each in own if each.kind == kind and each.label in labels),
            *(self._halves.get((self._thread_of.get(event, ""), kind, label)) for kind in kinds for label in labels),
            self.entry_of_event(event),
        )
        if entry := next(filter(None, candidates), None):
            entry.findings.append(finding)

    def entry_of_event(self, event: str) -> Entry | None:
        own = self._own.get(event, [])
        return next((each for each in reversed(own) if each.is_event), own[0] if own else None)


class _Unplaced:
    """An event's findings that are about one of its parts, indexed so that a long history is gone over once."""

    def __init__(self, findings: Sequence[Finding]) -> None:
        self._left = {finding.id: finding for finding in findings}
        self._by_clue: dict[str | Path, list[Highlight]] = {}
        for subject in map(Highlight, findings):
            named = subject.ids if subject.finding.check in PARTS_JUDGED else ()
            for clue in (*(path[:2] for path in subject.paths), *named):
                self._by_clue.setdefault(clue, []).append(subject)

    def __bool__(self) -> bool:
        return bool(self._by_clue)

    def take(self, event: str, part: Part) -> list[Finding]:
        clues = (part.path[:2], "" if isinstance(part, Block) else part.id or "")
        about = (each.finding.id for clue in clues for each in self._by_clue.get(clue, ()) if each.is_part(event, part))
        return [finding for name in about if (finding := self._left.pop(name, None))]

    def rest(self) -> list[Finding]:
        return list(self._left.values())
