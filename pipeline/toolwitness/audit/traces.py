"""Which conversation a span belongs to when it names none. That follows from the set of its trace's spans alone."""

from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from operator import attrgetter
from typing import Literal, NamedTuple

from toolwitness.events.bounds import shortened
from toolwitness.events.record import LINK, Record
from toolwitness.events.times import Micros

ERASED = ""  # stands for the name of a conversation that was erased

_ORDER = attrgetter("time", "span", "parent", "conversation")


class TraceEntry(NamedTuple):
    """A span or log record of a trace, and the conversation that it names or was filed in."""

    trace: str
    span: str
    parent: str
    time: Micros
    conversation: str
    named: bool
    state: Literal["filed", "leaving", "gone"] = "filed"  # one that names its conversation never leaves it
    user: str = ""  # the digest of the user that it names

    @property
    def key(self) -> tuple[object, ...]:
        return self.trace, self.span, self.parent, self.time, self.conversation, self.named


def user_digest(user: str) -> str:
    """Most spans that name a user are no part of an agent's run, so the id itself is not kept for them."""
    return sha256(shortened(user).encode(errors="replace")).hexdigest()[:32]


def entry_of(record: Record) -> TraceEntry:
    """Of a record that has a place."""
    assert record.place
    trace, span, parent, named, user = record.place
    digest = user_digest(user) if user else ""
    if record.type == LINK and not named:  # it names only a user, and has no say in where its trace is filed
        return TraceEntry(trace, span, "", record.time, ERASED, named, "gone", digest)
    return TraceEntry(trace, span, parent, record.time, record.conversation, named, "filed", digest)


def is_unnamed(record: Record) -> bool:
    return record.place is not None and not record.place.names_conversation and record.type != LINK


class Trace:
    def __init__(self, name: str, entries: Iterable[TraceEntry]) -> None:
        self._parents: dict[str, str] = {}
        self._homes: dict[str, str] = {}  # by span: what it names, and then what was worked out
        self._named_by_child: dict[str, str] = {}
        self._default = name
        # The latest first, so that the earliest has the last word.
        for entry in sorted(entries, key=_ORDER, reverse=True):
            if entry.parent:
                self._parents[entry.span] = entry.parent
            if entry.named:
                self._default = self._homes[entry.span] = self._named_by_child[entry.parent] = entry.conversation
        self._named = dict(self._homes)

    def home(self, span: str) -> str:
        """What the span's nearest named ancestor names. On the way up, a named sibling counts before a grandparent.

        Failing those, it is what the trace's earliest named span names, or else the trace's id.
        """
        path: dict[str, None] = {}
        while (home := self._homes.get(span)) is None:
            path[span] = None
            if (parent := self._parents.get(span)) is None or parent in path:  # broken telemetry can have a loop
                home = self._default
                break
            if parent not in self._named and (home := self._named_by_child.get(parent)) is not None:
                break
            span = parent
        self._homes |= dict.fromkeys(path, home)
        return home


def traces_of(entries: Iterable[TraceEntry]) -> dict[str, Trace]:
    by_trace: dict[str, list[TraceEntry]] = {}
    for entry in entries:
        by_trace.setdefault(entry.trace, []).append(entry)
    return {name: Trace(name, each) for name, each in by_trace.items()}


def users_by_conversation(trace: Sequence[TraceEntry]) -> dict[str, set[str]]:
    """A trace that names one user is all theirs. In any other, a span is of the nearest user at it or above it."""
    users = {entry.span: entry.user for entry in trace if entry.user}
    parents = {entry.span: entry.parent for entry in trace if entry.parent}
    found: dict[str, set[str]] = {}
    only = everyone if len(everyone := set(users.values())) == 1 else set()
    for entry in trace:
        if entry.conversation == ERASED or entry.state == "gone":
            continue
        span, path = entry.span, set()
        while span not in users and span in parents and span not in path:
            path.add(span)
            span = parents[span]
        users |= dict.fromkeys((span, *path), user := users.get(span, ""))
        found.setdefault(entry.conversation, set(only)).update([user] if user else [])
    return found


def filed(records: Iterable[Record]) -> Iterator[Record]:
    """Each record in its final conversation, given all the input. Those that name none come last."""
    entries, unnamed = [], []
    for record in records:
        if record.place:
            entries.append(entry_of(record))
        if is_unnamed(record):
            unnamed.append(record)
        elif record.type != LINK:
            yield record
    needed = {entry_of(record).trace for record in unnamed}
    traces = traces_of(entry for entry in entries if entry.trace in needed)
    unnamed.reverse()
    while unnamed:  # each is let go as soon as it has been read
        entry = entry_of(record := unnamed.pop())
        record.file_under(traces[entry.trace].home(entry.span))
        yield record
