"""Mending calls: broken arguments, and ids that repeat or that the provider does not take."""

import re
from collections import defaultdict
from typing import TypeAlias

from toolwitness.checks.matching import Use
from toolwitness.checks.structure import argument_problem, refusal_text
from toolwitness.dialects import langchain
from toolwitness.dialects.carried import read_any_tool
from toolwitness.dialects.fields import decoded, identifier, objects
from toolwitness.dialects.refusals import refused_id_form
from toolwitness.dialects.shape import Call, Path, Result
from toolwitness.events.values import as_text, digest_of, excerpt
from toolwitness.repair.draft import Draft

WRAPPER_KEY = "__invalid_tool_call_arguments"  # as LangChain's Fireworks adapter spells it

_PARSED_KEY = "__parsed_as"
_ARGUMENT_KEYS = ("arguments", "args", "input", "action", "operation")
_ID_KEYS = ("tool_use_id", "tool_call_id", "toolUseId", "call_id", "tool_call_ids", "id")

_Twins: TypeAlias = dict[Path, list[Path]]


def wrap_arguments(draft: Draft) -> None:
    broken = [
        (part, problem)
        for turn in draft.history.turns
        for part in turn.parts
        if isinstance(part, Call) and (problem := argument_problem(part))
    ]
    twins = _twins(draft) if broken else {}
    for call, problem in broken:
        wrapper = {WRAPPER_KEY: call.arguments}
        # LangChain lists a lenient parse of the model's text, and that is what a tool was given.
        if (parsed := draft.fields(call.path)[1].get("args")) and parsed != call.arguments:
            wrapper[_PARSED_KEY] = parsed
        for path in (call.path, *twins.get(call.path, ())):
            at, fields = draft.fields(path)
            keys = [key for key in (*_ARGUMENT_KEYS, "partial_json") if key in fields]
            own = keys[:1] if path == call.path else []
            for key in keys:
                if key in own or fields[key] == call.arguments:
                    as_value = _takes_value(draft, at, key)
                    draft.plan.set((*at, key), wrapper if as_value else as_text(wrapper))
        detail = f"Its arguments {problem}. They are kept verbatim, inside an object."
        draft.note("rewrite_arguments", call.path, detail, call.id, call.arguments, wrapper)


def separate_calls(draft: Draft) -> None:
    repeated = draft.faulty("duplicate_call_id")
    twins = _twins(draft) if repeated else {}
    for _, use in repeated:
        first, *others = use.calls
        alike = all(_content(draft, call) == _content(draft, first) for call in others)
        one_each = len(use.results) == len(use.calls)
        if alike and not (one_each and len({result.text for result in use.results}) > 1):
            for call in others:
                for path in (call.path, *twins.get(call.path, ())):
                    draft.take_out(path)
                draft.note("drop_repeat", call.path, "It repeats a call of its turn, id and all.", call.id)
        elif (one_each or not use.results) and not _share_a_message(use):
            for n, call in enumerate(others, 1):
                halves: list[Call | Result] = [call, *use.results[n : n + 1]]
                _rename(draft, halves, twins, f"call_{digest_of([call.id, n])}", "another call of its turn has it")
        else:
            draft.declined[first.path] = "The record does not show which of these calls each result answers."


def fit_ids(draft: Draft) -> None:
    unfit = draft.faulty("invalid_call_id")
    twins = _twins(draft) if unfit else {}
    form = refused_id_form(refusal_text(draft.exchange, "refused_pairing") or "")
    for pair, use in unfit:
        if pair.call is None or len(use.calls) > 1:
            continue
        digest = digest_of(pair.call.id or pair.call.path)
        names = [name for name in (f"call_{digest}", digest[:9]) if not form or re.fullmatch(form.pattern, name)]
        if names:
            _rename(draft, [pair.call, *pair.results], twins, names[0], "the provider does not take it")


def _rename(draft: Draft, halves: list[Call | Result], twins: _Twins, name: str, why: str) -> None:
    call = halves[0]
    for half in halves:
        for path in (half.path, *twins.get(half.path, ())):
            at, fields = draft.fields(path)
            if at[-1] == "function":  # Chat Completions keeps the id beside the function
                at, fields = path, draft.at(path)
            keys = [key for key in _ID_KEYS if key in fields]
            if keys[:1] == ["tool_call_ids"]:
                for n, listed in enumerate(fields[keys[0]]):
                    if identifier(listed) == half.id:
                        draft.plan.set((*at, keys[0], n), name)
            else:
                draft.plan.set((*at, keys[0] if half.id and keys else _id_key(draft, half)), name)
    detail = f"Its id {excerpt(call.id or '', 100)!r} is now {name!r}, because {why}."
    draft.note("rename_call", call.path, detail, call.id, call.id, name)


def _id_key(draft: Draft, half: Call | Result) -> str:
    """For a call or a result that has no id."""
    if key := {"bedrock": "toolUseId", "openai-responses": "call_id"}.get(draft.dialect):
        return key
    if isinstance(half, Call) or draft.dialect in ("gemini", "otel"):
        return "id"
    return "tool_use_id" if draft.dialect == "anthropic" else "tool_call_id"


def _content(draft: Draft, call: Call) -> tuple[object, ...]:
    """With the arguments as LangChain lists them, which need not be those of the block that repeats the call."""
    return call.tool, decoded(call.arguments), draft.fields(call.path)[1].get("args")


def _share_a_message(use: Use) -> bool:
    return len({result.path for result in use.results}) < len(use.results)


def _takes_value(draft: Draft, at: Path, key: str) -> bool:
    """Whether this field holds an object, not the JSON text of one."""
    if key == "args":
        return draft.dialect == "gemini" or "tool_calls" in at or not isinstance(draft.at((*at, key)), str)
    if key == "arguments":
        return draft.dialect == "otel" and not isinstance(draft.at((*at, key)), str)
    return key != "partial_json"


def _twins(draft: Draft) -> _Twins:
    """LangChain repeats a listed call in its message's content and chunks. An edit must reach every copy."""
    twins: _Twins = defaultdict(list)
    for turn in draft.history.turns if draft.dialect == "langchain" else ():
        if turn.role != "assistant" or not (found := langchain.unwrap(draft.at(turn.path))):
            continue
        _, fields, inside = found
        for key in ("content", "tool_call_chunks"):
            listed: defaultdict[str | None, list[Call]] = defaultdict(list)
            for part in reversed(turn.parts):
                if isinstance(part, Call) and "content" not in part.path:
                    listed[part.id].append(part)
            for n, block in objects(fields.get(key)):
                path = (*turn.path, *inside, key, n)
                ids = [each.id for each in read_any_tool(block, path) if isinstance(each, Call)]
                for call_id in ids if key == "content" else [identifier(block.get("id"))]:
                    if listed[call_id]:
                        twins[listed[call_id].pop().path].append(path)
    return twins
