"""What a log's line cannot say of itself. It is kept in the line's form and id, since a stored line is read alone."""

from typing import NamedTuple
from urllib.parse import quote

from toolwitness.dialects.fields import Json, identifier
from toolwitness.events.values import digest_of

SILENT = "log-line"  # the form of a line that is kept, but has nothing to judge

# A log never holds the request. A `prompt` in place of messages tells the checks that no history is due.
NO_REQUEST = {"prompt": None}

_LONGEST_NAME = 128


class Filing(NamedTuple):
    """Each part follows from the line and those before it, so a line is filed alike however far its log has grown."""

    form: str
    name: str
    note: str = ""  # for its form's own use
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
    """One of the log's own ids, fit to be a part of ours; empty if there is none."""
    name = quote(identifier(value) or "", safe="")
    return name if len(name) <= _LONGEST_NAME else digest_of(name)


def branch_of(thread: str, at: str) -> str:
    """A thread in which to go on, so that calls left open in the old one do not count as left behind."""
    return f"{thread}/branch-{at}" if thread else f"branch-{at}"
