"""Claude Code's session logs: a tree of lines, with one line for each block of a response."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from toolwitness.dialects.fields import Json, decoded, identifier, mapping, objects, word
from toolwitness.readers.logs.filing import NO_REQUEST, Filing, branch_of, name_of, silent

AGENT = "claude-code"
BLOCKS = "claude-code"
RESPONSE = "claude-code-response"  # the first line of a response, which also yields the model call

_KEY_OF_SIDE_LINE = {"summary": "leafUuid", "file-history-snapshot": "messageId"} | dict.fromkeys(
    ("queue-operation", "permission-mode", "mode", "custom-title", "ai-title", "last-prompt", "agent-name", "tag"),
    "sessionId",
)
_INTERRUPT = "[Request interrupted by user"
_API_ERROR = re.compile(r"API Error(?: \([^)]{0,200}\))?: ([45]\d\d)\b\s*")


def is_line(line: Json) -> bool:
    kind = word(line.get("type"))
    if "parentUuid" in line:
        return bool(kind) and "uuid" in line and "sessionId" in line
    return kind in _KEY_OF_SIDE_LINE and _KEY_OF_SIDE_LINE[kind] in line


def session_of(line: Json) -> str:
    """The session that a line of any kind names, if it could be Claude Code's."""
    return name_of(line.get("sessionId")) if word(line.get("type")) else ""


def events(line: Json, filing: Filing) -> Iterator[Json]:
    """Yield the events of a line. `filing.note` is the number of leading blocks that an earlier line already had."""
    message = mapping(line.get("message"))
    for _, block in objects(message.get("content"))[int(filing.note or 0) :]:
        if block.get("type") == "tool_use":
            broken = mapping(mapping(block.get("input")).get("__unparsedToolInput"))  # what was not JSON
            arguments = broken.get("raw", block.get("input"))
            call = {"call_id": block.get("id"), "tool": block.get("name"), "arguments": arguments}
            yield call | {"type": "tool.call", "round": _round(line)}
        elif block.get("type") == "tool_result":
            result = {"call_id": block.get("tool_use_id"), "is_error": bool(block.get("is_error"))}
            yield result | {"type": "tool.result", "content": block.get("content") or ""}
    if filing.form == RESPONSE:
        yield {"type": "model.call", "request": NO_REQUEST, "provider": "anthropic"} | _answer(line, message)


class _Ancestry(NamedTuple):
    """What lies between a line and the latest response above it in the tree."""

    agent: str  # the thread of a sub-agent, or empty
    round: str | None = None
    calls: bool = False
    answered: frozenset[str] = frozenset()
    broken_off: bool = False  # the client goes on without the round's open calls


@dataclass(slots=True)
class _LatestResponse:
    """An agent's latest response."""

    thread: str
    round: str | None = None
    unanswered: set[str] = field(default_factory=set)


class Session:
    """Tracks a session's tree of lines. A call misses its result only if a later response descends from it."""

    def __init__(self) -> None:
        self.conversation: str | None = None
        self._paths: dict[str, _Ancestry] = {}  # by uuid
        self._latest: dict[str, _LatestResponse] = {}  # by agent
        self._threads: dict[tuple[str, str], str] = {}  # by agent, and round or call id
        self._shown: set[tuple[str, str, str]] = set()  # agent, round and call id
        self._answered: set[tuple[str, str]] = set()  # agent and call id
        self._filed: set[tuple[str, str]] = set()  # agent and uuid

    def file(self, line: Json) -> Filing:
        self.conversation = name_of(line.get("sessionId")) or self.conversation
        if not (uuid := name_of(line.get("uuid"))):
            return silent(line)
        parent = self._paths.get(name_of(line.get("parentUuid")))
        agent = _agent(line, parent, uuid)
        path = parent if parent and parent.agent == agent else _Ancestry(agent)
        owner = f"{self.conversation}/{agent}"
        filing = None
        if (owner, uuid) not in self._filed:
            self._filed.add((owner, uuid))
            if line.get("type") == "assistant":
                path, filing = self._assistant(line, uuid, owner, path)
            elif line.get("type") == "user":
                path, filing = self._user(line, uuid, owner, path)
            self._paths[uuid] = path
        return filing or silent(line)

    def lose_line(self) -> None:
        """Note that a line was unreadable. It may have held the result of any open call, so none counts as missing."""
        for latest in self._latest.values():
            latest.round = None

    def _assistant(self, line: Json, uuid: str, owner: str, path: _Ancestry) -> tuple[_Ancestry, Filing | None]:
        message, round_ = mapping(line.get("message")), _round(line)
        latest = self._latest.setdefault(owner, _LatestResponse(path.agent))
        if not _reached_model(line, message):
            filing = Filing(RESPONSE, uuid, thread=latest.thread) if line.get("isApiErrorMessage") else None
            return path._replace(broken_off=True), filing
        if is_first := (owner, round_) not in self._threads:
            if latest.unanswered and (path.broken_off or latest.round is None or path.round != latest.round):
                latest.thread = branch_of(path.agent, uuid)
            latest.round, latest.unanswered = round_, set()
            self._threads[owner, round_] = latest.thread
        thread = self._threads[owner, round_]
        calls = _ids(message, "tool_use", "id")
        # Some versions write a response's earlier blocks again with each new one.
        repeated = max((place + 1 for place, call in calls if (owner, round_, call) in self._shown), default=0)
        new = [call for place, call in calls if place >= repeated]
        for call in new:
            self._shown.add((owner, round_, call))
            self._answered.discard((owner, call))
            self._threads[owner, call] = thread
            if thread == latest.thread:
                latest.unanswered.add(call)
        path = (path if path.round == round_ else _Ancestry(path.agent, round_))._replace(broken_off=False)
        filing = Filing(RESPONSE if is_first else BLOCKS, uuid, str(repeated or ""), thread)
        return path._replace(calls=path.calls or bool(calls)), filing if is_first or new else None

    def _user(self, line: Json, uuid: str, owner: str, path: _Ancestry) -> tuple[_Ancestry, Filing | None]:
        message = mapping(line.get("message"))
        results = [call for _, call in _ids(message, "tool_result", "tool_use_id")]
        # On resuming, the client picks up above the calls that it never finished.
        if _text(message).startswith(_INTERRUPT) or line.get("isCompactSummary") or not (results or path.calls):
            path = path._replace(broken_off=True)
        if not results:
            return path, None
        # A second result is a duplicate only if it descends from the first. Otherwise it is on another branch of the
        # tree.
        rewound = all((owner, call) in self._answered and call not in path.answered for call in results)
        self._answered.update((owner, call) for call in results)
        latest = self._latest.setdefault(owner, _LatestResponse(path.agent))
        latest.unanswered.difference_update(results)
        filing = Filing(BLOCKS, uuid, thread=self._threads.get((owner, results[0]), latest.thread))
        return path._replace(answered=path.answered.union(results)), None if rewound else filing


def _agent(line: Json, parent: _Ancestry | None, uuid: str) -> str:
    if not line.get("isSidechain"):
        return ""
    if agent := name_of(line.get("agentId")):
        return f"agent-{agent}"
    return parent.agent if parent and parent.agent else f"agent-{uuid}"


def _round(line: Json) -> str:
    return name_of(mapping(line.get("message")).get("id") or line.get("requestId") or line.get("uuid"))


def _ids(message: Json, kind: str, key: str) -> list[tuple[int, str]]:
    blocks = enumerate(block for _, block in objects(message.get("content")))
    return [(place, identifier(block.get(key)) or "") for place, block in blocks if block.get("type") == kind]


def _text(message: Json) -> str:
    content = message.get("content")
    return word(content) or "\n".join(filter(None, (word(block.get("text")) for _, block in objects(content))))


def _reached_model(line: Json, message: Json) -> bool:
    """Whether the line shows that a history was sent to the model.

    The client writes lines of its own for errors and notices. Of those, only a 400 shows that.
    """
    if line.get("isApiErrorMessage"):
        return _status(line, _text(message)) == 400
    return message.get("model") != "<synthetic>"


def _status(line: Json, text: str) -> int | None:
    stated = line.get("apiErrorStatus")
    if type(stated) is int and 400 <= stated < 600:
        return stated
    return int(found[1]) if (found := _API_ERROR.match(text)) else None


def _answer(line: Json, message: Json) -> Json:
    text, round_ = _text(message), _round(line) if _reached_model(line, message) else None
    if line.get("isApiErrorMessage"):
        body = decoded(_API_ERROR.sub("", text, count=1))
        error = body if isinstance(body, dict) else {"message": text or "API Error"}
        return {"round": round_, "status": _status(line, text), "error": error}
    # The calls are events of their own.
    response = message | {"content": [{"type": "text", "text": text}] if text else []}
    return {"round": round_, "status": 200, "model": identifier(message.get("model")), "response": response}
