"""The interface behind which all differences between message formats are kept."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from enum import IntEnum
from typing import Any

from toolwitness.dialects.fields import Json
from toolwitness.dialects.shape import Call, Flaw, Path, Reply, Result, Turn
from toolwitness.dialects.streams import Stream
from toolwitness.events.models import DialectName
from toolwitness.events.values import as_text


class Match(IntEnum):
    """How well a message or a reply fits a dialect. The best match wins, and a tie goes to the earlier dialect."""

    NO = 0
    LIKELY = 1  # other dialects can look like this too
    YES = 2
    WRAPS = 3  # a framework's own envelope, which may hold another dialect's fields


class Dialect(ABC):
    """One format of histories and replies.

    A subclass must read messages and replies, and write a result. The other members have defaults that suit a format
    like Chat Completions. Recorded JSON can hold any type anywhere, so no method may raise on an odd shape.
    """

    name: DialectName

    # Detecting

    endpoint: str | None = None
    """A pattern for the end of its URL's path, in lower case."""
    history_key = "messages"
    """The field of a request that holds the history."""
    takes_bare_message = False
    """That field may hold one message in place of a list."""
    server_state_keys: tuple[str, ...] = ()
    """Fields of a request which say that the provider holds the earlier part of the history."""
    block_types: frozenset[str] = frozenset()
    """Its own types of content, apart from plain text and tools. Other dialects count these as foreign."""
    tool_block_types: frozenset[str] = frozenset()
    """The content blocks that hold its calls and results, if it has such blocks."""
    has_untyped_blocks = False
    """Its content blocks have no `type` field, and are named by their key."""
    is_framework = False
    """It is a framework's or the telemetry's format, which carries any provider's blocks on purpose."""

    def match_message(self, message: Json) -> Match:
        """Whether this one message settles that its history is in this dialect."""
        return Match.NO

    def is_message(self, item: Json) -> bool:
        """Whether this is one of its messages, for those that lack the usual `role` and content."""
        return False

    def is_envelope(self, message: Json) -> bool:
        """Whether this is a framework's message, so that the request's URL and tools say nothing of the format."""
        return False

    def match_request(self, request: Json) -> Match:
        """Whether the fields beside the history, such as the tools, show this dialect."""
        return Match.NO

    def match_reply(self, body: Json) -> Match:
        """Whether a response, or one chunk of a stream, is in this dialect."""
        return Match.NO

    # Reading

    @abstractmethod
    def read_message(self, message: Any, path: Path) -> Turn | None:
        """Read one item of a history, or return None if it is no message.

        The result must depend on this item alone, because it is reused wherever the same item appears again.
        """

    def refers_to_server(self, message: Json) -> bool:
        """Whether the item only points at one that the provider stores."""
        return False

    def continues_on_server(self, request: Json) -> bool:
        """Whether the provider holds the earlier part of this request's history."""
        return any(map(request.get, self.server_state_keys))

    def flaws_in(self, message: Json, path: Path) -> Iterable[Flaw]:
        """What a provider's rules may hold against this one item. `history/rules/flaws.py` lists the kinds."""
        return ()

    @abstractmethod
    def read_reply(self, body: Json) -> Reply:
        """Read a whole response. Its paths start with "response"."""

    def read_stream(self, stream: Stream, *, failed: bool) -> Reply | None:
        """Assemble a streamed response, or return None if these chunks are not a stream of this dialect."""
        return None

    # How turns make up rounds

    results_belong = "among the tool messages right after {}"
    """Where a call's result must stand, in words. The call's message is put in place of the braces."""
    result_blocks_key: str | None = None
    """The field of a message that holds results as blocks. None if each result is a message of its own."""
    merges_same_role = False
    """The provider reads consecutive messages of one role as a single turn."""
    is_flat = False
    """Each call and each text is an item of its own, so one round spans several of the model's items."""
    pairs_server_tools = False
    """A history always holds both the call and the result of a tool that the provider ran."""
    omits_invalid_calls = False
    """Calls with broken arguments are left out of the record, though the placeholders that answer them are kept."""
    records_signatures = False
    """A recorded call shows whether it was sent with its thought signature."""

    def is_ignored(self, turn: Turn) -> bool:
        """Whether the provider skips this turn when it pairs calls and results."""
        return False

    def continues(self, previous: Turn, turn: Turn) -> bool:
        """Whether the provider reads two consecutive messages of the model as one step."""
        return self.merges_same_role

    # Writing, for repairs

    alternates_roles = False
    """User and model messages must alternate, so a repair adds to a user message where it can."""
    id_keys: tuple[str, ...] = ()
    """The fields that hold the id of a call or a result, if they have unusual names."""
    keeps_empty_lists = False
    """A message may keep a list of calls or of blocks that a repair has emptied."""

    @abstractmethod
    def write_result(self, call: Call, text: str, *, is_error: bool, item: Json, message: Json) -> Json | None:
        """A result for `call`, or None if this kind of call cannot be answered with text.

        `item` is the call as the history has it, and `message` is the message that holds it.
        """

    def answer_in_place(self, item: Json, text: str, *, is_error: bool) -> Json | None:
        """Where a call and its result are one item: the fields to set on it, in place of `write_result`."""
        return None

    def write_field(self, key: str, value: Any) -> Any:
        """The same value in the JSON type that this field takes. Only called for a flaw of the kind `wrong_type`."""
        return "" if value is None else as_text(value)

    def write_results_message(self, results: list[Any]) -> Json:
        """A message that holds these result blocks. Only called if `result_blocks_key` is set."""
        return {"role": "user", str(self.result_blocks_key): results}

    def write_text(self, text: str, role: str = "user") -> Json:
        """A block of plain text."""
        return {"type": "text", "text": text}

    def write_item(self, block: Json, role: str) -> Json:
        """What stands for `block` in the place of a whole item of the history."""
        return block

    def write_user_message(self, text: str, media: list[Json], *, neighbour: Json) -> Json:
        """A user's message, in the style of `neighbour`, which is another message of the same history."""
        blocks = [self.write_text(text), *media]
        if self.result_blocks_key:
            return {"role": "user", self.result_blocks_key: blocks}
        return {"role": "user", "content": blocks if media else text}

    def id_field(self, part: Call | Result) -> str:
        """The field in which to write the id of a call or a result that has none."""
        return "id" if isinstance(part, Call) else "tool_call_id"

    def holds_parsed_arguments(self, path: Path, current: Any) -> bool:
        """Whether the field at `path`, which holds `current` now, takes an object rather than JSON text."""
        if path[-1] == "args":
            return "tool_calls" in path or not isinstance(current, str)
        return path[-1] not in ("arguments", "partial_json")

    def copies_of_calls(self, message: Json, turn: Turn) -> dict[Path, list[Path]]:
        """For each call of the turn, the other places in its message that repeat it. An edit must reach them all."""
        return {}
