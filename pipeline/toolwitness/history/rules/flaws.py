"""Which flaws of a request its provider refuses. Dialects find flaws, and `dialects/providers/` has the rules."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

from toolwitness.dialects.fields import Json, mapping, objects, word
from toolwitness.dialects.providers.refusals import normalised
from toolwitness.dialects.providers.wordings import FOREIGN_ID, UNREADABLE_REASONING, WRONG_MEDIA_TYPE
from toolwitness.dialects.shape import Flaw
from toolwitness.history.reading.exchange import Exchange, History, ill_formed_texts

MOST_CACHE_MARKS = 4

_LARGEST_IMAGE, _LARGEST_AMONG_MANY, _MANY_IMAGES = 8000, 2000, 20

_Flaws: TypeAlias = dict[str, list[Flaw]]  # by kind


class _Request(NamedTuple):
    exchange: Exchange
    history: History
    fields: Json
    flaws: _Flaws


class FlawRule(NamedTuple):
    reason: str
    detail: str  # one sentence, with {} for the place
    choose: Callable[[_Request, list[Flaw]], list[Flaw]] = lambda request, flaws: flaws  # those that are refused
    wording: str | None = None  # of a refusal which shows that any provider has this rule


def refused_flaws(exchange: Exchange) -> Iterator[tuple[FlawRule, Flaw]]:
    rules, history = exchange.rules, exchange.history
    if rules is None or history is None:
        return
    said = normalised(exchange.answer.error or "") if exchange.answer else ""
    shown = (kind for kind, rule in RULES.items() if said and rule.wording and re.search(rule.wording, said))
    if not (refuses := rules.refuses.union(shown)):
        return
    fields, by_kind = mapping(exchange.body), defaultdict(list)
    beside = ill_formed_texts({key: value for key, value in fields.items() if key != history.key}, ())
    prompt = (
        Flaw("empty_text", ("system", n)) for n, block in objects(fields.get("system")) if block.get("text") == ""
    )
    for flaw in (*beside, *prompt, *history.flaws()):
        by_kind[flaw.kind].append(flaw)
    request = _Request(exchange, history, fields, by_kind)
    for kind, rule in RULES.items():
        if kind in refuses:
            yield from ((rule, flaw) for flaw in rule.choose(request, by_kind[kind]))


def _unless_prefill(request: _Request, flaws: list[Flaw]) -> list[Flaw]:
    last = len(request.history.messages) - 1
    if flaws and flaws[-1].path[1] == last and mapping(request.history.messages[last]).get("role") == "assistant":
        return flaws[:-1]
    return flaws


def _if_thinking(request: _Request, flaws: list[Flaw]) -> list[Flaw]:
    rules, fields = request.exchange.rules, request.fields | mapping(request.fields.get("extra_body"))
    mode = mapping(fields.get("thinking")).get("type")
    if not (rules and rules.thinking_models) or mode == "disabled" or fields.get("reasoning_effort") == "none":
        return []
    return flaws if re.search(rules.thinking_models[mode == "enabled"], (request.exchange.model or "").lower()) else []


def _without_follower(request: _Request, flaws: list[Flaw]) -> list[Flaw]:
    """Reasoning items may stand several in a row, and the item after them must be one that the provider knows."""
    sealed = request.flaws["sealed_reasoning"]
    followed = {flaw.path[1] for flaw in request.flaws["stored_item"]}
    for place in sorted((int(flaw.path[1]) for flaw in (*flaws, *sealed)), reverse=True):
        if place + 1 in followed:
            followed.add(place)
    if request.history.has_gaps:
        return []
    if request.fields.get("store") is False:  # the provider has kept nothing, so only a sealed item can be used
        return flaws
    return [flaw for flaw in (*flaws, *sealed) if flaw.path[1] not in followed]


def _named_by_refusal(request: _Request, flaws: list[Flaw]) -> list[Flaw]:
    """By its id or by how its content ends, or else the first."""
    answer, messages = request.exchange.answer, request.history.messages

    def is_named(flaw: Flaw) -> bool:
        item, error = messages[int(flaw.path[1])], (answer and answer.error) or ""
        return any(name and name in error for name in (word(item.get("id")), word(item["encrypted_content"])[-4:]))

    return sorted(flaws, key=is_named, reverse=True)[:1]


def _too_large(request: _Request, flaws: list[Flaw]) -> list[Flaw]:
    largest = _LARGEST_AMONG_MANY if len(flaws) > _MANY_IMAGES else _LARGEST_IMAGE
    return [flaw for flaw in flaws if flaw.pixels > largest]


def _without_tool_config(request: _Request, flaws: list[Flaw]) -> list[Flaw]:
    """Only of a whole request: messages alone do not show what was sent with them."""
    fields = request.fields
    is_whole = len(fields) > 1 or (fields and request.exchange.model)
    return flaws[:1] if is_whole and not (fields.get("toolConfig") or "promptVariables" in fields) else []


def _surplus_marks(request: _Request, flaws: list[Flaw]) -> list[Flaw]:
    """The earliest in the messages, since a later mark caches all that they do."""
    beside = [
        Flaw("cache_mark", (key, n, "cache_control"))
        for key in ("tools", "system")
        for n, block in objects(request.fields.get(key))
        if block.get("cache_control")
    ]
    # The request's own `cache_control` marks the last block, and so takes a place unless that block has a mark.
    is_last_marked = bool(flaws) and flaws[-1].path[1] == len(request.history.messages) - 1
    automatic = bool(request.fields.get("cache_control")) and not is_last_marked
    surplus = len(beside) + len(flaws) + automatic - MOST_CACHE_MARKS
    return [*flaws[:-1], *beside][:surplus] if surplus > 0 else []


RULES: dict[str, FlawRule] = {
    "empty_text": FlawRule("empty_content", "The text block at {} is empty."),
    "empty_message": FlawRule("empty_content", "The message at {} is empty, or only white space.", _unless_prefill),
    "empty_calls": FlawRule("empty_content", "The list of calls at {} is empty; it must be left out instead."),
    "no_reasoning": FlawRule(
        "missing_reasoning",
        "The message at {} has calls, but not the `reasoning_content` that came with them.",
        _if_thinking,
    ),
    "unsigned_thinking": FlawRule("missing_signature", "The thinking block at {} has no signature."),
    "reasoning": FlawRule(
        "reasoning_unpaired",
        "The reasoning item at {} is not followed by the model's item with its id, or was not stored.",
        _without_follower,
    ),
    "encrypted": FlawRule(
        "refused_part", "The provider could not decrypt the reasoning at {}.", _named_by_refusal, UNREADABLE_REASONING
    ),
    "foreign_id": FlawRule(
        "foreign_block", "The item at {} has an id that this provider never gave.", wording=FOREIGN_ID
    ),
    "media_type": FlawRule(
        "invalid_media", "The type at {} is not that of its image's bytes.", wording=WRONG_MEDIA_TYPE
    ),
    "image_in_result": FlawRule("invalid_media", "The image at {} is in a tool message, which may hold only text."),
    "image": FlawRule(
        "invalid_media",
        f"The image at {{}} is too large: a side may have {_LARGEST_IMAGE:,} pixels, or {_LARGEST_AMONG_MANY:,} "
        f"among more than {_MANY_IMAGES} images.",
        _too_large,
    ),
    "tool_block": FlawRule(
        "missing_tool_config",
        "The history has tool blocks, as at {}, but the request has no toolConfig.",
        _without_tool_config,
    ),
    "ill_formed_text": FlawRule("invalid_text", "The text at {} has half a surrogate pair, as when an emoji is cut."),
    "tool_name": FlawRule("invalid_tool_name", "The provider does not take the tool name at {}."),
    "cache_mark": FlawRule(
        "too_many_cache_marks",
        f"The request has more than {MOST_CACHE_MARKS} cache marks; the one at {{}} can go.",
        _surplus_marks,
    ),
    "wrong_type": FlawRule("invalid_field", "The value at {} is of a JSON type that this field does not take."),
}
