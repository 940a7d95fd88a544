"""Context that a log line inherits from earlier lines.

A stored line is read again without its neighbours, so this context is kept in the record's form and id.
"""

from typing import NamedTuple
from urllib.parse import quote

from toolwitness.dialects.fields import Json, identifier
from toolwitness.events.values import digest_of

SILENT = "log-line"  # the form of a line that is kept, but has nothing to judge

# A log never holds the request. A `prompt` in place of messages tells the checks that no history is due.
NO_REQUEST = {"prompt": None}

_LONGEST_NAME = 128


class Filing(NamedTuple):
    """A line's context. It depends only on this line and earlier ones, so it stays the same when the log grows."""

    form: str
    name: str
    note: str = ""  # extra context, whose meaning depends on the form
    thread: str = ""  # empty for the main one

    @property
    def id(self) -> str:
        return self.name + (self.note and f"/{self.note}") + (self.thread and f"@{self.thread}")

    @classmethod
    def stored_as(cls, form: str, id: str) -> "Filing":
        rest, _, thread = id.partition("@")
        name, _, note = rest.partition("/")
        return cls(form, name, note, thread)


def silent(line: Json) -> Filing:
    return Filing(SILENT, f"line-{digest_of(line)}")


def name_of(value: object) -> str:
    """Escape an id from the log so that it can be part of an event id. Return an empty string if there is none."""
    name = quote(identifier(value) or "", safe="")
    return name if len(name) <= _LONGEST_NAME else digest_of(name)


def branch_of(thread: str, at: str) -> str:
    """Name a new thread to continue in, so that the calls left open in the old one do not count as missing results."""
    return f"{thread}/branch-{at}" if thread else f"branch-{at}"
