"""A log in memory that replaces rows as ClickHouse does, and a wrapper that crashes any log between two inserts."""

from contextlib import nullcontext
from copy import deepcopy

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
        self._policies, self._checkpoints, self._records, self._revisions = {}, {}, {}, {}
        self.repairs = {}
        self.reloads = 0

    def exclusive(self):
        return nullcontext()

    def policy(self, policy_id):
        return self._policies[policy_id]

    def checkpoints(self, conversations):
        return (self._checkpoints[name] for name in conversations if name in self._checkpoints)

    def look_up(self, conversations):
        return {row.conversation: row for row in self.checkpoints(conversations)}, {}

    def unfinished(self):
        return (row for row in self._checkpoints.values() if row.deadline is not None or not row.judged)

    def records(self, conversations):
        self.reloads += 1
        return (record for record in self._records.values() if record.conversation in conversations)

    def revisions(self, conversations, hours):
        for (hour, _), revision in self._revisions.items():
            if hour in hours and revision.finding.conversation in conversations and not revision.withdrawn:
                yield deepcopy(revision)

    def write_policy(self, policy):
        self._policies[policy.id] = policy

    def write_checkpoints(self, checkpoints):
        for row in checkpoints:
            if row.revision >= self._checkpoints.get(row.conversation, row).revision:
                self._checkpoints[row.conversation] = row

    def write_repairs(self, repairs):
        self.repairs.update((repair[:3], repair) for repair in repairs)

    def write_records(self, records):
        for record in records:
            self._records.setdefault((record.conversation, record.id, record.digest), record)

    def write_revisions(self, revisions):
        for revision in deepcopy(revisions):
            key = (revision.finding.time // HOUR, revision.finding.id)
            if revision.version >= self._revisions.get(key, revision).version:
                self._revisions[key] = revision


class Crash(BaseException):
    """The process died."""


class Crashing:
    """Dies just before its `countdown`th write from now. Repairs, which only some batches write, do not count."""

    def __init__(self, log):
        self._log = log
        self.countdown = None

    def __getattr__(self, name):
        if name.startswith("write_") and name != "write_repairs" and self.countdown is not None:
            self.countdown -= 1
            if self.countdown < 0:
                self.countdown = None
                raise Crash
        return getattr(self._log, name)


def stored(log, conversations):
    """The revisions that stand, by finding id."""
    hours = {record.time // HOUR for record in log.records(conversations)}
    return sorted(log.revisions(conversations, hours), key=lambda revision: revision.finding.id)


def stored_findings(log, conversations):
    return [revision.finding for revision in stored(log, conversations)]
