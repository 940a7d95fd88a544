"""Mending the flaws that a provider refuses, wherever that changes the record and not the content."""

import re
from collections.abc import Callable
from typing import Any

from toolwitness.dialects import ADDED_PREFIX, result_text
from toolwitness.dialects.fields import Json, mapping, word
from toolwitness.dialects.images import true_type
from toolwitness.dialects.results import is_content_block, is_media
from toolwitness.dialects.shape import Block, Flaw, Path
from toolwitness.dialects.tools import offered_tools
from toolwitness.events.values import as_text, digest_of, excerpt, well_formed
from toolwitness.history.rules.flaws import refused_flaws
from toolwitness.history.rules.violations import FINAL_MESSAGE
from toolwitness.repair.draft import Draft

_TAKEN_WITHOUT_ID = ("function_call", "custom_tool_call", "message")
_NAME_CHARACTERS = 55  # which leaves room for a digest within Bedrock's 64


def mend_flaws(kinds: tuple[str, ...]) -> Callable[[Draft], None]:
    """A step for some kinds of flaw. Kinds that can lie inside one another must be in different steps."""

    def step(draft: Draft) -> None:
        for _, flaw in refused_flaws(draft.exchange) if draft.violations else ():
            if flaw.kind in kinds:
                _MENDERS[flaw.kind](draft, flaw)

    return step


def _replace_character(draft: Draft, flaw: Flaw) -> None:
    draft.plan.set(flaw.path, well_formed(draft.at(flaw.path)))
    draft.note("replace_character", flaw.path, "Half a surrogate pair, which is no character, is now U+FFFD.")


def _retype(draft: Draft, flaw: Flaw) -> None:
    value = draft.at(flaw.path)
    items = value if isinstance(value, list) else [value]
    # As text, an image would no longer be one. Gemini's `response` and a call's arguments hold no blocks.
    if flaw.path[-1] in ("content", "output") and any(is_media(mapping(item)) for item in items):
        value = [item if is_content_block(item) else draft.dialect.write_text(as_text(item)) for item in items]
    else:
        value = draft.dialect.write_field(str(flaw.path[-1]), value)
    draft.plan.set(flaw.path, value)
    draft.note("retype_field", flaw.path, "The same value is now in the JSON type that this field takes.")


def _rename_tool(draft: Draft, flaw: Flaw) -> None:
    old = word(draft.at(flaw.path[:-1]).get("name"))
    new = re.sub(r"[^A-Za-z0-9_-]", "_", old)[:_NAME_CHARACTERS] or "unnamed_tool"
    tools = offered_tools(draft.document)
    if len(old) > _NAME_CHARACTERS or (tools and new in tools.schemas):  # it must not pass for a real tool's call
        new += f"_{digest_of(old.encode(errors='replace').hex())[:8]}"
    draft.plan.set(flaw.path, new)
    draft.note("rename_tool", flaw.path, f"The name {excerpt(old, 100)!r} is now {new!r}.")


def _add_reasoning(draft: Draft, flaw: Flaw) -> None:
    reasoning = word(draft.at(flaw.path).get("reasoning"))
    draft.plan.set((*flaw.path, "reasoning_content"), reasoning)
    how = "its `reasoning` as" if reasoning else "an empty"
    draft.note("add_field", flaw.path, f"It gets {how} `reasoning_content`.")


def _drop_cache_mark(draft: Draft, flaw: Flaw) -> None:
    draft.plan.remove(flaw.path)
    draft.note("drop_cache_mark", flaw.path, "This cache mark is removed; a later one covers what it did.")


def _drop_empty(draft: Draft, flaw: Flaw) -> None:
    path = flaw.path
    if flaw.kind == "empty_calls":
        others = (value for key, value in draft.at(path[:2]).items() if key not in ("role", "name"))
        draft.plan.remove(path if any(others) else path[:2])
    elif path[0] != draft.key:
        draft.plan.remove(path if any(mapping(block).get("text") != "" for block in draft.at(path[:-1])) else path[:-1])
    elif _is_needed(draft, int(path[1])):
        draft.declined[path] = (
            "Without this message the request would lack a user's turn, and writing one is invention."
        )
        return
    elif flaw.kind == "empty_text":
        draft.remove_part(path)
    else:
        draft.plan.remove(path)
    draft.note("drop_empty", path, "It is removed; it held nothing.")


def _drop_empty_prefill(draft: Draft) -> None:
    for violation in draft.violations:
        if violation.type == FINAL_MESSAGE and _is_blank(message := draft.at(violation.path)) and len(message) == 2:
            _drop_empty(draft, Flaw("empty_message", violation.path))


def _is_needed(draft: Draft, index: int) -> bool:
    """Whether it is a user's empty message, without which the history would begin or end with the model's turn."""
    if draft.messages[index].get("role") != "user" or not _is_blank(draft.messages[index]):
        return False
    places = range(len(draft.messages))
    return any(_is_edge(draft.messages, order, index) for order in (places, places[::-1]))


def _is_edge(messages: list[Any], order: range, index: int) -> bool:
    """Whether, from this end, the message is in the first run of the user's, and that whole run is empty."""
    has_met = has_run = False
    for place in order:
        message = mapping(messages[place])
        if message.get("role") == "user":
            if not _is_blank(message):
                return False
            has_met, has_run = has_met or place == index, True
        elif message.get("role") == "assistant" and has_run and not _is_blank(message):
            break
    return has_met


def _is_blank(message: Json) -> bool:
    content = message.get("content")
    texts = [mapping(block).get("text") for block in content] if isinstance(content, list) else [content]
    return all(isinstance(text, str) and not text.strip() for text in texts)


def _correct_media_type(draft: Draft, flaw: Flaw) -> None:
    source = draft.at(flaw.path[:-1])
    draft.plan.set(flaw.path, found := true_type(source["data"], source.get("media_type")))
    draft.note("retype_field", flaw.path, f"It now says {found}, as the image's bytes do.")


def _drop_foreign_id(draft: Draft, flaw: Flaw) -> None:
    if draft.at(flaw.path).get("type") == "reasoning":
        _keep_reasoning_as_text(draft, flaw)
    else:
        _drop_id(draft, flaw.path, "another provider gave it")


def _drop_id(draft: Draft, path: Path, why: str) -> None:
    draft.plan.remove((*path, "id"))
    draft.note("drop_id", path, f"The item's own id is removed, because {why}. The provider needs none.")


def _drop_encrypted(draft: Draft, _: Flaw) -> None:
    """All of it, since the provider names only one item at a time."""
    for flaw in draft.history.flaws():
        if flaw.kind == "encrypted":
            _keep_reasoning_as_text(draft, flaw)


def _keep_reasoning_as_text(draft: Draft, flaw: Flaw) -> None:
    path = flaw.path
    # By its id, the provider would miss the reasoning that belongs before an item.
    for index in range(int(path[1]) + 1, len(draft.messages)) if len(path) == 2 else ():
        if (item := mapping(draft.messages[index])).get("type") not in _TAKEN_WITHOUT_ID or item.get("role") == "user":
            break
        if item.get("id"):
            _drop_id(draft, (draft.key, index), "its reasoning is gone")
    if words := Block(path, "thinking", "", draft.at(path)).text.strip():
        text = draft.dialect.write_text(
            f"{ADDED_PREFIX} Reasoning that cannot be sent as such, verbatim:\n{words}", "assistant"
        )
        draft.plan.set(path, draft.dialect.write_item(text, "assistant") if len(path) == 2 else text)
        draft.note("keep_as_text", path, "The reasoning is kept as marked text.")
    else:
        draft.remove_part(path)
        draft.note("drop_reasoning", path, "The reasoning is removed; it has no text, and the provider cannot use it.")


def _move_image(draft: Draft, flaw: Flaw) -> None:
    path = flaw.path
    message, end = draft.at(path[:2]), int(path[1]) + 1
    while end < len(draft.messages) and mapping(draft.messages[end]).get("role") == "tool":
        end += 1
    lead = f"{ADDED_PREFIX} An image from the result of the call {excerpt(word(message.get('tool_call_id')), 100)}:"
    draft.plan.insert((draft.key, end), draft.dialect.write_user_message(lead, [draft.at(path)], neighbour=message))
    if _is_only_content(message["content"], path):
        draft.plan.set(path, draft.dialect.write_text(f"{ADDED_PREFIX} The result is an image, which follows."))
    else:
        draft.plan.remove(path)
    draft.note("move_media", path, "The image is moved to a user message after the round's results.")


def _is_only_content(content: list[object], path: Path) -> bool:
    return path[-1] == 0 and not result_text(content)


_MENDERS: dict[str, Callable[[Draft, Flaw], None]] = {
    "ill_formed_text": _replace_character,
    "wrong_type": _retype,
    "tool_name": _rename_tool,
    "no_reasoning": _add_reasoning,
    "cache_mark": _drop_cache_mark,
    "empty_text": _drop_empty,
    "empty_message": _drop_empty,
    "empty_calls": _drop_empty,
    "unsigned_thinking": _keep_reasoning_as_text,
    "reasoning": _keep_reasoning_as_text,
    "sealed_reasoning": _keep_reasoning_as_text,
    "image_in_result": _move_image,
    "media_type": _correct_media_type,
    "foreign_id": _drop_foreign_id,
    "encrypted": _drop_encrypted,
}

STEPS = (
    mend_flaws(("ill_formed_text",)),
    mend_flaws(("wrong_type", "tool_name", "no_reasoning")),
    mend_flaws(("empty_text", "empty_message", "empty_calls")),
    _drop_empty_prefill,
    mend_flaws(("encrypted", "media_type")),
    mend_flaws(("foreign_id",)),
    mend_flaws(("unsigned_thinking", "reasoning", "sealed_reasoning", "image_in_result")),
    mend_flaws(("cache_mark",)),
)
