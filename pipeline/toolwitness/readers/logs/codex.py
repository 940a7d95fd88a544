"""Reads Codex's rollout files, which hold Responses items in order, and other lines that repeat them for display."""

import re
from collections.abc import Iterator

from toolwitness.dialects.fields import Json, decoded, identifier, mapping, word
from toolwitness.dialects.results import result_text
from toolwitness.events.values import digest_of
from toolwitness.readers.logs.filing import NO_REQUEST, Filing, branch_of, name_of, silent

AGENT = "codex"
ITEM = "codex"

_TYPES = ("session_meta", "turn_context", "response_item", "event_msg", "compacted")
_ENDS_OF_ROUND = ("task_started", "turn_aborted", "thread_rolled_back")
_FAILED = re.compile(
    r"aborted|failed to parse |unsupported (?:custom tool )?call|apply_patch verification failed|err(?:or)?: "
    r"|Exit code: -?[1-9]|(?:(?:Chunk ID|Wall time): [^\n]*\n)+(?:Process exited with code -?[1-9]|aborted)"
)


def is_line(line: Json) -> bool:
    return line.get("type") in _TYPES and isinstance(line.get("payload"), dict) and "timestamp" in line


def events(line: Json, filing: Filing) -> Iterator[Json]:
    """Yield the events of a line. For a call, `filing.note` is its round."""
    item = mapping(line.get("payload"))
    kind = word(item.get("type"))
    if kind == "error":
        yield {"type": "model.call", "request": NO_REQUEST, "error": item.get("message") or kind}
    elif kind.endswith("_output"):
        content = item.get("output", item.get("tools")) or ""
        yield {"type": "tool.result", "call_id": item.get("call_id"), "content": content, "is_error": _failed(content)}
    else:
        yield {
            "type": "tool.call",
            "round": filing.note,
            "call_id": item.get("call_id"),
            "tool": item.get("name") or kind.removesuffix("_call"),
            "arguments": next((item[key] for key in ("arguments", "input", "action") if key in item), None),
            "free_text": kind == "custom_tool_call",
        }


class Rollout:
    """Tracks the rounds and threads of a rollout as its lines are read.

    Codex answers open calls itself before it sends a history, so an unanswered call is never a missing result.
    """

    def __init__(self) -> None:
        self.conversation: str | None = None
        self._ancestors: set[str] = set()
        self._has_items = False
        self._round: str | None = None
        self._begin("")

    def file(self, line: Json) -> Filing:
        item = mapping(line.get("payload"))
        kind, call = word(item.get("type")), identifier(item.get("call_id"))
        if line.get("type") == "session_meta":
            self._read_header(item)
            return silent(line)
        self._has_items = True
        # A rollout without a header is named after its first line, which stays the same as the file grows.
        self.conversation = self.conversation or f"codex-{digest_of(line)}"
        filing = None
        if line.get("type") != "response_item":
            if line.get("type") in ("turn_context", "compacted") or kind in _ENDS_OF_ROUND:
                self._round = None
            if line.get("type") == "event_msg" and kind == "error":
                filing = Filing(ITEM, digest_of(line), thread=self._thread)
        elif call and kind.endswith("_call"):
            filing = self._call(line, call, digest_of(item))
        elif call and kind.endswith("_output"):
            filing = self._output(line, call)
        elif item.get("role") == "user":
            self._round = None
        return filing or silent(line)

    def lose_line(self) -> None:
        """Note that a line was unreadable. It may have ended the round, so the next call starts a new one."""
        self._round = None

    def _begin(self, agent: str) -> None:
        self._agent = self._thread = agent
        self._round = None
        self._calls: dict[str, tuple[str, str]] = {}  # by id: the thread, and the item's digest
        self._answered: set[str] = set()
        self._unanswered: set[str] = set()  # in the current thread

    def _read_header(self, meta: Json) -> None:
        """Read a `session_meta` line.

        A fork repeats its parent's header after its own; any other starts a new rollout.
        """
        session = name_of(meta.get("id"))
        spawn = mapping(mapping(mapping(meta.get("source")).get("subagent")).get("thread_spawn"))
        parent = name_of(spawn.get("parent_thread_id"))
        if session and (self.conversation is None or (self._has_items and session not in self._ancestors)):
            self.conversation, self._ancestors, self._has_items = parent or session, set(), False
            self._begin(f"agent-{session}" if parent else "")
        self._ancestors |= {session, parent, name_of(meta.get("forked_from_id"))}

    def _call(self, line: Json, call: str, digest: str) -> Filing | None:
        if call not in self._answered and call in self._calls and self._calls[call][1] == digest:
            return None
        name = digest_of(line)
        if self._round is None:
            self._round = name[:12]
            if self._unanswered:
                self._thread, self._unanswered = branch_of(self._agent, self._round), set()
        self._calls[call] = self._thread, digest
        self._answered.discard(call)
        self._unanswered.add(call)
        return Filing(ITEM, name, self._round, self._thread)

    def _output(self, line: Json, call: str) -> Filing | None:
        self._round = None
        if call in self._answered:  # a tool that is still running may report more than once
            return None
        self._answered.add(call)
        self._unanswered.discard(call)
        return Filing(ITEM, digest_of(line), thread=self._calls[call][0] if call in self._calls else self._thread)


def _failed(content: object) -> bool:
    """Whether a result is an error. A rollout has no error flag, so this looks for Codex's own wording."""
    text = result_text(content) or ""
    if text.startswith('{"output":'):
        return bool(mapping(mapping(decoded(text)).get("metadata")).get("exit_code"))
    return _FAILED.match(text[:400]) is not None
