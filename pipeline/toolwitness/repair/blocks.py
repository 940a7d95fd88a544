"""Mending content: pieces of a stream that were stored, and blocks of another dialect."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from toolwitness.dialects import ADDED_PREFIX
from toolwitness.dialects.fields import Json, decoded, identifier, mapping, word
from toolwitness.dialects.formats.carried import read_foreign_tool
from toolwitness.dialects.shape import Block, Call, Result, Turn
from toolwitness.repair.draft import Draft
from toolwitness.repair.patches import Plan, apply_patch

_ARGUMENTS = ("partial_json", "args", "arguments", "input")
_WORDS = ("text", "thinking", "reasoning", "refusal")
_MERGED = ("id", "name", "args")  # what a call's chunk leaves on the text block that it was merged into
_TEXT_TYPES = ("input_text", "output_text")
_REASONING_TYPES = ("thinking", "reasoning", "reasoning_text", "summary_text", "reasoningContent", "reasoning_content")


def strip_artifacts(draft: Draft) -> None:
    if not any("streaming_artifact" in violation.reasons for violation in draft.violations):
        return
    for _, run in groupby(draft.history.turns, lambda turn: turn.role):
        turns = list(run)
        if affected := [(turn, found) for turn in turns if (found := list(_blocks([turn], "artifact")))]:
            whole = _TurnContent(turns)
            for turn, artifacts in affected:
                _strip(draft, turn, artifacts, whole)


def mend_foreign_blocks(draft: Draft) -> None:
    refused = {violation.type for violation in draft.violations if "foreign_block" in violation.reasons}
    if not refused:
        return
    own = {_identity(part) for turn in draft.history.turns for part in turn.parts if not isinstance(part, Block)}
    for block, half in foreign_halves(draft):
        if half.id and _identity(half) in own:
            draft.remove_part(block.path)
            draft.note("drop_repeat", block.path, "It repeats, in another dialect, what the history holds.", half.id)
    for turn in draft.history.turns:
        for block in _blocks([turn], "foreign"):
            words = "\n".join(word(value) for key, value in _leaves(block.raw) if key in _WORDS).strip()
            if block.type in refused and words and block.type in (*_TEXT_TYPES, *_REASONING_TYPES):
                lead = f"{ADDED_PREFIX} Reasoning that was recorded in another dialect, verbatim:\n"
                _replace_by_text(draft, turn, block, block.raw["text"] if block.type in _TEXT_TYPES else lead + words)


def foreign_halves(draft: Draft) -> Iterator[tuple[Block, Call | Result]]:
    """The calls and results that a request holds in another dialect's spelling."""
    for block in _blocks(draft.history.turns, "foreign_tool"):
        yield from ((block, half) for half in read_foreign_tool(block) if not isinstance(half, Block))


class _TurnContent:
    """What the messages of one turn hold outside their artifacts."""

    def __init__(self, turns: list[Turn]) -> None:
        parts = [part for turn in turns for part in turn.parts]
        self.calls = [part for part in parts if isinstance(part, Call)]
        self._by_id = {call.id: call for call in self.calls}
        self._by_name: defaultdict[str | None, list[Call]] = defaultdict(list)
        for call in self.calls:
            self._by_name[call.tool].append(call)
        self._serialisations = {call.path: _serialisations(call.arguments) for call in self.calls}
        self._all_serialisations = "\n".join(self._serialisations.values())
        self.any_arguments = any(call.arguments for call in self.calls)
        others = [part.raw for part in parts if isinstance(part, Block) and part.kind != "artifact"]
        self.words = "\n".join(word(value) for raw in others for _, value in _leaves(raw))

    def owner(self, piece: Json) -> Call | None:
        if call_id := _id_of(piece):
            return self._by_id.get(call_id)
        return next(iter(self._by_name.get(identifier(piece.get("name")), ())), None)

    def holds(self, arguments: str, call: Call | None) -> bool:
        return _without_whitespace(arguments) in (self._serialisations[call.path] if call else self._all_serialisations)


def _strip(draft: Draft, turn: Turn, artifacts: list[Block], whole: _TurnContent) -> None:
    message = draft.at(turn.path)
    alone, stripped = Plan(message), []  # the same removals in the message alone, for the edit's `after`
    for block in artifacts:
        merged = block.type.endswith("text")
        unique, why = _unique_content(block, whole, merged)
        if why:
            draft.declined[block.path] = why
        elif unique:
            kept = f"{ADDED_PREFIX} A piece of a stream that was stored here, verbatim:\n{unique}"
            said = word(block.raw.get("text")) if merged else ""
            _replace_by_text(draft, turn, block, f"{said}\n{kept}" if said else kept)
        else:
            stripped.append(block)
            if merged and word(block.raw.get("text")).strip():
                paths = [(*block.path, key) for key in _MERGED if key in block.raw]
                for path in paths:
                    draft.plan.remove(path)
            else:
                paths = [block.path]
                draft.remove_part(block.path)
            for path in paths:
                alone.remove(path[2:])
    if stripped:
        after = apply_patch(message, alone.patch()) if stripped[0].path != turn.path else None
        kinds = ", ".join(dict.fromkeys(block.type[:100] for block in stripped))
        detail = f"Pieces of a stream ({kinds}) are removed; all that they held is still in the turn."
        draft.note("strip_blocks", turn.path, detail, before=message, after=after)


def _unique_content(block: Block, whole: _TurnContent, merged: bool) -> tuple[str, str | None]:
    """Return the text that only this artifact holds, and the reason why it cannot be removed, if there is one."""
    piece = dict(_leaves(block.raw))
    arguments = _arguments_in(piece, block.type)
    named = bool(piece.get("name") or (arguments and _id_of(piece)))
    call = whole.owner(piece) if named else None
    if (named and not call) or (arguments.strip() and not whole.calls):
        return "", "It is the only trace of a call, and making a call of it would be a guess."
    if arguments.strip():
        if whole.holds(arguments, call):
            return "", None
        if not (call.arguments if call else whole.any_arguments):
            return "", "It is the only trace of a call's arguments, and what the tool was given is unknown."
        return arguments, None
    if word(piece.get("signature")) not in whole.words:
        return "", "It is the only trace of a thinking block's signature."
    words = "" if merged else "".join(word(piece.get(key)) for key in (*_WORDS, "delta", "content"))
    return "" if words in whole.words else words, None


def _replace_by_text(draft: Draft, turn: Turn, block: Block, text: str) -> None:
    new = draft.dialect.write_text(text, turn.role)
    draft.plan.set(block.path, draft.dialect.write_item(new, turn.role) if block.path == turn.path else new)
    draft.note("keep_as_text", block.path, f"The {block.type[:100]} block is kept as text.")


def _blocks(turns: Iterable[Turn], kind: str) -> Iterator[Block]:
    return (part for turn in turns for part in turn.parts if isinstance(part, Block) and part.kind == kind)


def _leaves(value: Any, key: str = "text") -> Iterator[tuple[str, Any]]:
    """Each innermost value with its key, however a stream's event nests it. Arguments count as one value."""
    if key in _ARGUMENTS or not isinstance(value, dict | list):
        yield key, value
    else:
        for name, inner in mapping(value).items() or ((key, item) for item in value):
            yield from _leaves(inner, name)


def _id_of(piece: Json) -> str | None:
    return identifier(piece.get("call_id") or piece.get("toolUseId") or piece.get("id"))


def _identity(half: Call | Result) -> tuple[str | None, ...]:
    if isinstance(half, Result):
        return half.id, half.text
    return half.id, half.tool, json.dumps(decoded(half.arguments), sort_keys=True)


def _serialisations(arguments: Any) -> str:
    """Return each way in which a stream may have serialised the arguments, one on each line and without white space."""
    value = decoded(arguments) or {}
    ways = [word(arguments), json.dumps(value), json.dumps(value, ensure_ascii=False)]
    if isinstance(value, dict):
        ways += (inner for inner in value.values() if isinstance(inner, str))  # broken ones, once they are wrapped
    return "\n".join(map(_without_whitespace, ways))


def _without_whitespace(text: str) -> str:
    return "".join(text.split())


def _arguments_in(piece: dict[str, Any], kind: str) -> str:
    keys = (*_ARGUMENTS, "delta") if "arguments" in kind or "tool_call" in kind else _ARGUMENTS
    found = (piece[key] for key in keys if piece.get(key))
    return "".join(each if isinstance(each, str) else json.dumps(each, ensure_ascii=False) for each in found)
