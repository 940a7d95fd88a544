"""The record: one original input, kept byte for byte, with the events that were read from it."""

from typing import Literal, NamedTuple

from msgspec import Struct

from toolwitness.events.dimensions import NO_DIMENSIONS, Dimensions
from toolwitness.events.layout import MessageLayout
from toolwitness.events.models import Event
from toolwitness.events.times import Micros

MAX_EVENT_BYTES = 32 * 1024 * 1024
MAX_DEPTH = 200
SMALLEST_SPLIT = 4096  # bytes; a shorter original is stored whole
LINK = "span.link"  # the type of a record that only names its trace's conversation or user, and is not stored


class ReadError(NamedTuple):
    """Why an original cannot be judged."""

    reason: Literal["unreadable_event", "unknown_event_type"]
    detail: str  # names the field or limit, but not the file or line


class SpanPlace(NamedTuple):
    """Where a span stands in its trace. A log record has the place of the span in which it was written."""

    trace: str
    span: str
    parent: str  # empty for a root, and for a log record
    names_conversation: bool  # if not, the reader files it under the id of its trace
    user: str = ""  # the one that it names


class SpanRole(Struct, frozen=True, gc=False):
    """What a span stands for in an agent's run, beyond what its events say."""

    kind: Literal["model", "tool", "agent", "step"]
    service: str
    scope: str  # the instrumentation that made it
    agent: str | None = None  # only if the span itself names it
    dimensions: Dimensions = NO_DIMENSIONS
    tool: str | None = None
    has_call_id: bool = False
    result_words: int = 0  # in what is left of a result that the exporter cut
    preamble: int = 0  # the length of a model call's prompt and tools, which are not among its messages
    output_tools: tuple[str, ...] = ()  # a call to one of these is a model's structured output
    credentials: tuple[str, ...] = ()  # the names of those in a model call's prompt
    # What an agent's or a step's span says of how it ended.
    error: str | None = None
    pauses: bool = False  # the calls that have no result wait for a person
    answers_calls: bool = False  # the framework took those calls as a handoff, or as structured output
    pending: tuple[str, ...] = ()  # the ids of calls that wait for a person
    denied: tuple[str, ...] = ()

    @property
    def settles_calls(self) -> bool:
        return bool(self.pauses or self.answers_calls or self.pending or self.denied)


class Record(Struct):
    """The unit that is stored, sent through Kafka and counted once: (conversation, id, digest) identifies it."""

    original: bytes
    digest: bytes  # SHA-256 of `original`
    form: str  # which reader turns `original` into events; see readers/forms.py
    conversation: str
    id: str
    type: str  # the type of its first event; without one, the unknown type, "unreadable" or "log.line"
    time: Micros  # for ordering, and always within 1970 to times.LATEST
    source: str  # where it was first read, such as "events.jsonl:12"
    events: tuple[Event, ...] = ()  # none if there is an error, or if it is a log's line with nothing to judge
    error: ReadError | None = None
    fingerprint: int = 0  # equal for equal values, within this process only
    received: Micros = 0  # set on intake; waits run from here
    span: str | None = None  # the telemetry span that it describes; several records may describe one call
    place: SpanPlace | None = None
    role: SpanRole | None = None
    remedy: str | None = None  # the setting to change, where telemetry left something out
    layout: MessageLayout | None = None  # if it was cut at its messages
    is_plain: bool = False  # a short tool call or result, whose text SQL can read from the original as it is
    pieces: bytes = b""  # the keys of the pieces that it is stored as, one after another; none if it is stored whole
    masked: bool = False  # tokens stand in `original` for values
    clear_digest: bytes | None = None  # what `digest` was before its credentials were masked; it is not stored

    def file_under(self, conversation: str) -> None:
        self.conversation = conversation
        for event in self.events:
            event.conversation = conversation
