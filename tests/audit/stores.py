"""A store in memory that replaces rows as ClickHouse does, and a wrapper that crashes any store between two inserts."""

from contextlib import nullcontext
from copy import copy, deepcopy
from zlib import crc32

from toolwitness.events.times import HOUR, SECOND


class Clock:
    def __init__(self):
        self.now = 1_790_000_000 * SECOND

    def __call__(self):
        return self.now

    def advance(self, seconds):
        self.now += int(seconds * SECOND)


class MemoryStore:
    def __init__(self):
        self._policies, self._progress_rows, self._records, self._revisions = {}, {}, {}, {}
        self.repairs, self.messages, self.pieces = {}, {}, {}
        self.entries, self.moved = {}, set()
        self.reloads, self.intents = 0, {}

    def write_intents(self, intents):
        self.intents |= {each.writer: max(each, self.intents.get(each.writer, each)) for each in intents}

    def overdue_intents(self, now):
        return [each for each in list(self.intents.values()) if each.conversations and each.due <= now]

    def conversations_of(self, intents):
        sums = {each for intent in intents for each in intent.conversations}
        return [name for name in list(self._progress_rows) if crc32(name.encode()) in sums]

    def exclusive(self):
        return nullcontext()

    def policy(self, policy_id):
        return self._policies[policy_id]

    def progress_rows(self, conversations):
        return (self._progress_rows[name] for name in conversations if name in self._progress_rows)

    def look_up(self, conversations):
        return {row.conversation: row for row in self.progress_rows(conversations)}, {}

    def unfinished(self):
        return (row for row in self._progress_rows.values() if row.deadline is not None or not row.judged)

    def sizes(self, conversations):
        held = self._records.values()
        return {name: sum(len(each.original) for each in held if each.conversation == name) for name in conversations}

    def piece_keys(self, conversations):
        keys = ((name, [key for owner, key in self.pieces if owner == name]) for name in conversations)
        return (each for each in keys if each[1])

    def records(self, conversations):
        self.reloads += 1
        held = (record for record in list(self._records.values()) if record.conversation in conversations)
        return (copy(record) for record in held)

    def revisions(self, conversations, hours):
        for (hour, _), revision in list(self._revisions.items()):
            if hour in hours and revision.finding.conversation in conversations and not revision.withdrawn:
                yield deepcopy(revision)

    def withdrawals(self, conversations):
        for revision in list(self._revisions.values()):
            if revision.finding.conversation in conversations and revision.withdrawn:
                yield deepcopy(revision)

    def trace_entries(self, traces, *, only_with_unnamed=False):
        entries = [entry for entry in list(self.entries.values()) if entry.trace in traces]
        chosen = {entry.trace for entry in entries if not (only_with_unnamed and entry.named)}
        return [entry for entry in entries if entry.trace in chosen]

    def unnamed_entries(self, conversations):
        return [
            entry for entry in list(self.entries.values()) if entry.conversation in conversations and not entry.named
        ]

    def misfiled(self):
        return [entry.conversation for entry in list(self.entries.values()) if entry.state == "leaving"]

    def sweep(self, conversations):
        self.moved -= {key for key in list(self.moved) if key[0] in conversations}

    def write_trace_entries(self, entries):
        self.entries.update({entry.key: entry for entry in entries})

    def note_moves(self, moves):
        """Only sealing reads these notes."""

    def write_moves(self, moves):
        for record, _ in moves:
            self.moved.add(key := (record.conversation, record.id, record.digest))
            self._records.pop(key, None)

    def write_remaining_messages(self, messages, emptied):
        for key in [key for key in list(self.messages) if key[0] in messages]:
            del self.messages[key]
        self.write_messages([each for remaining in messages.values() for each in remaining])

    def write_policy(self, policy):
        self._policies[policy.id] = policy

    def write_progress(self, progress_rows):
        for row in progress_rows:
            if row.revision >= self._progress_rows.get(row.conversation, row).revision:
                self._progress_rows[row.conversation] = row

    def write_repairs(self, repairs):
        self.repairs.update((repair[:3], repair) for repair in repairs)

    def write_messages(self, messages):
        for each in messages:
            self.messages[each[:2]] = min(each, self.messages.get(each[:2], each), key=lambda text: text.time)

    def write_pieces(self, pieces):
        self.pieces.update((piece[:2], piece.text) for piece in pieces)

    def write_records(self, records):
        for record in records:
            if (key := (record.conversation, record.id, record.digest)) not in self.moved:
                self._records.setdefault(key, copy(record))

    def write_revisions(self, revisions):
        for revision in deepcopy(revisions):
            key = (revision.finding.time // HOUR, revision.finding.id)
            if revision.version >= self._revisions.get(key, revision).version:
                self._revisions[key] = revision


DERIVED = ("write_repairs", "write_messages", "write_pieces")


class Crash(BaseException):
    """The process died."""


class Crashing:
    """Dies just before its `countdown`th write from now. What only some batches write does not count."""

    def __init__(self, store):
        self._store = store
        self.countdown = None

    def __getattr__(self, name):
        if name.startswith("write_") and name not in DERIVED and self.countdown is not None:
            self.countdown -= 1
            if self.countdown < 0:
                self.countdown = None
                raise Crash
        return getattr(self._store, name)


def stored(store, conversations):
    """The revisions that stand, by finding id."""
    hours = {record.time // HOUR for record in store.records(conversations)}
    return sorted(store.revisions(conversations, hours), key=lambda revision: revision.finding.id)


def stored_findings(store, conversations):
    return [revision.finding for revision in stored(store, conversations)]
