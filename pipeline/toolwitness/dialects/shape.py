"""The common types into which every dialect's histories and replies are read."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

# A place in a request, snapshot or response, such as ("messages", 4, "content", 1).
Path: TypeAlias = tuple[str | int, ...]
Role: TypeAlias = Literal["system", "user", "assistant", "tool"]
BlockKind: TypeAlias = Literal[
    "text", "media", "thinking", "artifact", "foreign", "foreign_tool", "unknown_tool", "other"
]
RefusalKind: TypeAlias = Literal[
    "refused_pairing", "refused_content", "refused_tools", "context_overflow", "model_not_allowed", "refused_other"
]


_TEXT_KEYS = ("text", "content", "thinking", "refusal", "reasoning", "summary", "reasoningContent", "reasoningText")


def format_path(path: Path) -> str:
    """Format a path for people to read, such as messages[4].content[1]."""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")


@dataclass(slots=True)
class Call:
    path: Path
    id: str | None
    tool: str | None
    arguments: Any  # raw text or a parsed value; None when absent
    free_text: bool = False  # the tool takes text, not JSON
    null_input: bool = False  # an explicit null where the dialect demands an object
    parsed: bool = False  # the dialect expects a parsed value, so a string here is a type error
    server: bool = False  # run by the provider, and answered inside assistant content
    asynchronous: bool = False  # may stay unanswered over later turns
    cut_off: bool = False  # the last call of a reply that hit its length limit
    signed: bool = False  # carries a Gemini thought signature
    withdrawn: bool = False  # the provider took it back, so it needs no result
    namespace: str | None = None  # the group of tools that its name belongs to


@dataclass(slots=True)
class Result:
    path: Path
    id: str | None
    tool: str | None
    text: str | None  # what the model reads as text, media left out; None when it was not recorded
    is_error: bool = False
    running: bool = False  # more results may follow for this call
    may_repeat: bool = False  # the tool may report several times, each time with something else
    server: bool = False
    added: bool = False  # a framework's placeholder, not the tool's answer
    has_media: bool = False


@dataclass(slots=True)
class Block:
    """Content that is neither a call nor a result, such as text, media or thinking."""

    path: Path
    kind: BlockKind
    type: str  # as the history spells it
    raw: Any
    is_blank: bool = False  # its text is the empty string

    @property
    def text(self) -> str:
        """What a text or thinking block says. Any other block says nothing."""
        return _said(self.raw) if self.kind in ("text", "thinking") else ""


def _said(value: Any) -> str:
    if isinstance(value, list):
        return "\n".join(filter(None, map(_said, value)))
    if isinstance(value, dict):
        return next(filter(None, (_said(value.get(key)) for key in _TEXT_KEYS)), "")
    return value if isinstance(value, str) else ""


Part: TypeAlias = Call | Result | Block


@dataclass(slots=True)
class Turn:
    path: Path
    role: Role
    parts: list[Part]

    @property
    def first_call(self) -> Call | None:
        """The first call that the client has to answer."""
        return next((part for part in self.parts if isinstance(part, Call) and not part.server), None)

    @property
    def is_closing_chunk(self) -> bool:
        """Whether this is the empty end of a stream, which some clients store as a turn of its own."""
        return self.role == "assistant" and all(isinstance(part, Block) and part.is_blank for part in self.parts)


class Flaw(NamedTuple):
    """Something about one message that some providers refuse, or that their rules count. `Rules.refuses` says which."""

    kind: str
    path: Path
    pixels: int = 0  # an image's longer side


@dataclass(slots=True)
class Reply:
    """A response body or stream, as one dialect reads it."""

    turns: list[Turn]
    input_tokens: int | None = None  # cached ones included
    stop: str | None = None  # why the model stopped, as the provider spells it
    ended: bool = True  # false for a stream that never said it was over


class Usage(NamedTuple):
    """The tokens of a model call. None is a count that was not reported."""

    input: int | None = None  # cached ones included
    cached: int | None = None  # read from the provider's cache
    output: int | None = None  # reasoning included
    written: int | None = None  # to the provider's cache
    is_kept_long: bool = False  # what it wrote stays for an hour
    cost: float | None = None  # in US dollars, if a gateway states it

    def filled_from(self, other: "Usage") -> "Usage":
        cached = other.cached if self.cached is None else self.cached or other.cached or 0
        cost = other.cost if self.cost is None else self.cost
        written = self.written or other.written, self.is_kept_long or other.is_kept_long
        return Usage(self.input or other.input, cached, self.output or other.output, *written, cost)


NO_USAGE = Usage()


class ReplyFault(NamedTuple):
    reason: Literal["failed_reply", "unknown_stop", "empty_reply"]
    stop: str
    detail: str  # follows "The reply ends with STOP,"


@dataclass(slots=True)
class Answer:
    """What came back from a model call."""

    outcome: RefusalKind | Literal["stream_interrupted", "provider_unavailable", "unknown_error", "completed"]
    status: int | None = None
    error: str | None = None  # the provider's own words
    input_tokens: int | None = None  # cached ones included
    chunks: int | None = None
    turns: list[Turn] = field(default_factory=list)  # the reply; paths start at "response"
    stop: str | None = None
    served_by: str = ""  # the model and the host that it names, which a router chooses
    has_sources: bool = False  # it cites what the provider searched for, and added to the input
    usage: Usage = NO_USAGE  # as reported; `input_tokens` is only a count that verdicts may rest on

    @property
    def accepted(self) -> bool:
        """The provider took the request, whatever happened next."""
        return 200 <= (self.status or 0) < 300 or self.outcome in ("completed", "stream_interrupted")
