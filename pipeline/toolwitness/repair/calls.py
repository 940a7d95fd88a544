"""Mending calls: broken arguments, and ids that repeat or that the provider does not take."""

import re
from collections import Counter
from typing import TypeAlias

from toolwitness.dialects.fields import decoded, identifier
from toolwitness.dialects.providers.pointers import pointers_in
from toolwitness.dialects.providers.refusals import refused_id_form
from toolwitness.dialects.shape import Call, Path, Result
from toolwitness.events.values import as_text, digest_of, excerpt
from toolwitness.history.reading.arguments import argument_fault
from toolwitness.history.rules.matching import CallMatch
from toolwitness.repair.draft import Draft

WRAPPER_KEY = "__invalid_tool_call_arguments"  # as LangChain's Fireworks adapter spells it

_PARSED_KEY = "__parsed_as"
_ARGUMENT_KEYS = ("arguments", "args", "input", "action", "operation")
_ID_KEYS = ("tool_use_id", "tool_call_id", "toolUseId", "call_id", "tool_call_ids", "id")

_Copies: TypeAlias = dict[Path, list[Path]]


def wrap_arguments(draft: Draft) -> None:
    broken = [
        (part, fault)
        for turn in draft.history.turns
        for part in turn.parts
        if isinstance(part, Call) and not part.withdrawn and (fault := argument_fault(part))
    ]
    copies = _copies(draft) if broken else {}
    for call, fault in broken:
        wrapper = {WRAPPER_KEY: call.arguments}
        # LangChain lists a lenient parse of the model's text, and that is what a tool was given.
        if (parsed := draft.fields(call.path)[1].get("args")) and parsed != call.arguments:
            wrapper[_PARSED_KEY] = parsed
        for path in (call.path, *copies.get(call.path, ())):
            at, fields = draft.fields(path)
            keys = [key for key in (*_ARGUMENT_KEYS, "partial_json") if key in fields]
            own = keys[:1] if path == call.path else []
            for key in keys:
                if key in own or fields[key] == call.arguments:
                    as_value = draft.dialect.holds_parsed_arguments((*at, key), fields[key])
                    draft.plan.set((*at, key), wrapper if as_value else as_text(wrapper))
        detail = f"Its arguments {fault}. They are kept verbatim, inside an object."
        draft.note("rewrite_arguments", call.path, detail, call.id, call.arguments, wrapper)


def separate_calls(draft: Draft) -> None:
    repeated = draft.faulty("duplicate_call_id")
    copies = _copies(draft) if repeated else {}
    for _, match in repeated:
        first, *others = match.calls
        alike = all(_content(draft, call) == _content(draft, first) for call in others)
        one_each = len(match.results) == len(match.calls)
        if alike and not (one_each and len({result.text for result in match.results}) > 1):
            for call in others:
                for path in (call.path, *copies.get(call.path, ())):
                    draft.remove_part(path)
                draft.note("drop_repeat", call.path, "It repeats a call of its turn, id and all.", call.id)
        elif (one_each or not match.results) and not _share_a_message(match):
            for n, call in enumerate(others, 1):
                halves: list[Call | Result] = [call, *match.results[n : n + 1]]
                _rename(draft, halves, copies, f"call_{digest_of([call.id, n])}", "another call of its turn has it")
        else:
            draft.declined[first.path] = "The record does not show which of these calls each result answers."


def separate_reused_ids(draft: Draft) -> None:
    """Only after the provider has refused an id for recurring in a later turn, which most providers accept."""
    if pointers_in(draft.exchange.refusal_text("refused_pairing") or "").reason != "duplicate_call_id":
        return
    seen: Counter[str] = Counter()
    copies = _copies(draft)
    for pair in draft.pairs:
        if pair.call and pair.call.id and not pair.faults:
            seen[pair.call.id] += 1
            if (count := seen[pair.call.id]) > 1:
                name = f"call_{digest_of([pair.call.id, 'use', count])}"
                _rename(draft, [pair.call, *pair.results], copies, name, "an earlier call has it")


def fit_ids(draft: Draft) -> None:
    unfit = draft.faulty("invalid_call_id")
    copies = _copies(draft) if unfit else {}
    form = refused_id_form(draft.exchange.refusal_text("refused_pairing") or "")
    for pair, match in unfit:
        if pair.call is None or len(match.calls) > 1:
            continue
        digest = digest_of(pair.call.id or pair.call.path)
        names = [name for name in (f"call_{digest}", digest[:9]) if not form or re.fullmatch(form.pattern, name)]
        if names:
            _rename(draft, [pair.call, *pair.results], copies, names[0], "the provider does not take it")


def _rename(draft: Draft, halves: list[Call | Result], copies: _Copies, name: str, why: str) -> None:
    call = halves[0]
    for half in halves:
        for path in (half.path, *copies.get(half.path, ())):
            at, fields = draft.fields(path)
            if at[-1] == "function":  # Chat Completions keeps the id beside the function
                at, fields = path, draft.at(path)
            keys = [key for key in (*draft.dialect.id_keys, *_ID_KEYS) if key in fields]
            if keys[:1] == ["tool_call_ids"]:
                for n, listed in enumerate(fields[keys[0]]):
                    if identifier(listed) == half.id:
                        draft.plan.set((*at, keys[0], n), name)
            else:
                draft.plan.set((*at, keys[0] if half.id and keys else draft.dialect.id_field(half)), name)
    detail = f"Its id {excerpt(call.id or '', 100)!r} is now {name!r}, because {why}."
    draft.note("rename_call", call.path, detail, call.id, call.id, name)


def _content(draft: Draft, call: Call) -> tuple[object, ...]:
    """Return what makes two calls equal. It includes LangChain's parsed `args`, which can differ from the raw ones."""
    return call.tool, decoded(call.arguments), draft.fields(call.path)[1].get("args")


def _share_a_message(match: CallMatch) -> bool:
    return len({result.path for result in match.results}) < len(match.results)


def _copies(draft: Draft) -> _Copies:
    """The places that repeat each call, in dialects that write a call several times."""
    return {
        path: places
        for turn in draft.history.turns
        for path, places in draft.dialect.copies_of_calls(draft.message_at(turn.path), turn).items()
    }
