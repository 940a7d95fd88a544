"""The blocks and turns of one history that break a rule of the `history` check."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from toolwitness.dialects.fields import mapping
from toolwitness.dialects.providers.refusals import (
    refuses_block_type,
    refuses_turn_order,
    refuses_unsigned_call,
    template_fault,
)
from toolwitness.dialects.providers.rules import Rules
from toolwitness.dialects.shape import Block, Flaw, Path, Turn, format_path
from toolwitness.events.bounds import shortened
from toolwitness.events.values import digest_of, excerpt
from toolwitness.history.reading.exchange import Exchange, History, read_turn
from toolwitness.history.rules.definitions import DefinitionFault, definition_faults
from toolwitness.history.rules.flaws import FlawRule, refused_flaws
from toolwitness.history.rules.summaries import SUSPECT_KINDS, call_digest, summarise_block

FINAL_MESSAGE = "final message"  # the `type` of a violation that is about how the history ends

TEMPLATE = "chat template"  # that of one which a template's refusal shows
_NOT_ALTERNATING = (("user", "user"), ("assistant", "assistant"), ("tool", "user"))
_PAUSES = ("compaction", "fallback")


class Violation(NamedTuple):
    """A block or turn that breaks a rule of the `history` check, or a definition that breaks one of `tools`."""

    reasons: tuple[str, ...]  # in the catalogue's order
    digest: str  # of its content, never of its position
    path: Path
    type: str  # the block's type, or the turn's role
    detail: str  # one sentence with the position
    tool: str | None = None
    check: str = "history"

    @property
    def is_block(self) -> bool:
        return self.reasons != ("unknown_tool_part",)


class TurnRules(NamedTuple):
    """Which of the rules about a turn's surroundings hold for one request."""

    ordered: bool = False  # a call turn must follow a user turn or a result
    refused_order: bool = False  # and the provider has said that this request broke that rule
    signed: bool = False  # the calls since the last prompt must carry their signatures
    no_prefill: bool = False  # the history may not end with the model's own message


def find_violations(exchange: Exchange, suspect_turns: Iterable[Turn] | None = None) -> list[Violation]:
    """In history order, blocks before turns. Content that occurs twice is listed at its first place.

    A caller that knows which turns hold a suspect block can give those, and so spare a pass over the others.
    """
    history = exchange.history
    if history is None:
        return []
    suspects = [
        block for turn in (history.turns if suspect_turns is None else suspect_turns) for block in suspects_in(turn)
    ]
    violations = [_block_violation(block, history) for block in _offending(suspects, exchange, exchange.rules)]
    rules = turn_rules(exchange)
    if rules.ordered or rules.signed:
        violations += _turn_violations(history, rules)
    if rules.no_prefill:
        violations += _final_turn_violations(history)
    if fault := template_fault(exchange.refusal_text("refused_content") or ""):
        violations += islice(_template_violations(history, fault), 1)
    violations += (_flaw_violation(rule, flaw, history) for rule, flaw in refused_flaws(exchange))
    if exchange.rules and exchange.rules.tools:
        violations += map(_tool_violation, definition_faults(mapping(exchange.body), exchange.rules.tools))
    first: dict[str, Violation] = {}
    for violation in violations:
        first.setdefault(violation.digest, violation)
    return list(first.values())


def suspects_in(turn: Turn) -> list[Block]:
    return [part for part in turn.parts if isinstance(part, Block) and part.kind in SUSPECT_KINDS]


def turn_rules(exchange: Exchange) -> TurnRules:
    rules, history = exchange.rules, exchange.history
    if rules is None or history is None or history.has_gaps or history.has_unknown_tools:
        return TurnRules()
    refused = refuses_turn_order(exchange.refusal_text("refused_pairing") or "")
    signed = bool(rules.signing_models and re.search(rules.signing_models, (exchange.model or "").lower()))
    if history.dialect.records_signatures:
        signed = signed or refuses_unsigned_call(exchange.refusal_text("refused_content") or "")
    no_prefill = rules.no_prefill is not None and re.search(rules.no_prefill, (exchange.model or "").lower())
    return TurnRules(rules.turn_order or refused, refused, signed, bool(no_prefill) and not exchange.only_counts)


def _offending(suspects: list[Block], exchange: Exchange, rules: Rules | None) -> list[Block]:
    def always(block: Block) -> bool:
        return block.kind in ("artifact", "unknown_tool") or (block.kind == "foreign_tool" and exchange.sent)

    if rules is None or not suspects:
        return [block for block in suspects if always(block)]
    error = exchange.refusal_text("refused_content") or ""
    foreign = {block.type for block in suspects if block.kind == "foreign"}
    refused = foreign.difference(rules.also_takes) if rules.own_blocks else set()
    if refuses_block_type(error):
        # The text goes on to list the types that are taken, and none of those is the culprit.
        complaint = re.split(r"(?i)supported values|expected tags|, expected|are expected", error)[0]
        if named := re.findall(r"""['`"]([\w.-]+)\\*['`"]""", complaint):
            refused |= foreign.intersection(named)
        elif not any(always(block) for block in suspects if block.kind != "unknown_tool"):
            refused = foreign
    return [block for block in suspects if always(block) or (block.kind == "foreign" and block.type in refused)]


def _block_violation(block: Block, history: History) -> Violation:
    summary, dialect = summarise_block(block), history.dialect.name
    kind, place = excerpt(block.type, 100), format_path(block.path)
    if block.kind == "unknown_tool":  # one for each spelling, however often it is used
        detail = f"The {kind} part at {place} looks like a tool call or result, but is not one that {dialect} has."
        return Violation(("unknown_tool_part",), digest_of(["unknown", kind]), block.path, kind, detail)
    if block.kind == "foreign":
        reason, detail = (
            "foreign_block",
            f"The {kind} block at {place} is not part of the {dialect} dialect.",
        )
    elif block.kind == "foreign_tool":
        reason = "foreign_block"
        detail = f"The {kind} entry at {place} is another dialect's call or result, which {dialect} does not read."
    elif summary.has_text and kind.endswith("text"):
        reason, detail = (
            "streaming_artifact",
            f"The text block at {place} has a piece of a streamed call merged into it.",
        )
    else:
        reason, detail = "streaming_artifact", f"The {kind} block at {place} is a piece of a stream, stored as content."
    return Violation((reason,), summary.digest, block.path, kind, detail, summary.tool)


def _turn_violations(history: History, rules: TurnRules) -> Iterator[Violation]:
    turns = [turn for turn in history.turns if turn.role != "system" and not turn.is_closing_chunk]
    # Signatures are checked only since the user last said something, and only on the first call of each step.
    current = max((n for n, turn in enumerate(turns) if _is_prompt(turn)), default=-1)
    step_has_call = False
    for n, turn in enumerate(turns):
        step_has_call = step_has_call and turn.role == "assistant"
        call = turn.first_call
        if call is None:
            continue
        faults = {}
        # Gemini is on record taking one round's calls over several turns.
        excused = step_has_call and not rules.refused_order
        if rules.ordered and not excused and (turns[n - 1].role == "assistant" if n else not history.partial):
            stands = f"follows the model's turn at {format_path(turns[n - 1].path)}" if n else "opens the history"
            faults["invalid_turn_order"] = f"{stands}, but must follow a user turn or a function response"
        if rules.signed and n > current and not step_has_call and not call.signed:
            faults["missing_signature"] = f"has no thought signature on its first call, {format_path(call.path)}"
        step_has_call = True
        if faults:
            detail = f"The call turn at {format_path(turn.path)} {'; it also '.join(faults.values())}."
            digest = call_digest(call)
            yield Violation(tuple(faults), digest, turn.path, turn.role, detail, call.tool)


def _final_turn_violations(history: History) -> Iterator[Violation]:
    place = len(history.messages) - 1
    last: Any = history.messages[place] if history.messages else None
    turn = read_turn(last, (history.key, place), history.dialect, sent=True)
    if turn is None or turn.role != "assistant" or last.get("prefix") is True:
        return
    # An unanswered call is a fault of its own. A turn that the provider paused is sent back to be continued.
    if all(isinstance(part, Block) and part.type not in _PAUSES for part in turn.parts):
        detail = (
            f"The request ends with the model's own message, at {format_path(turn.path)}; this model takes no prefill."
        )
        yield Violation(("invalid_turn_order",), part_digest("final", last, ()), turn.path, FINAL_MESSAGE, detail)


def _template_violations(history: History, fault: str) -> Iterator[Violation]:
    """A template names no message. These are the ones that break the order which it asked for."""
    before, has_user = None, False
    for turn in () if history.has_gaps else history.turns:
        if turn.role == "system":
            is_wrong = fault == "any_system" or (before is not None and fault in ("late_system", "same_role"))
        elif not has_user:
            is_wrong = turn.role != "user" and fault in ("same_role", "no_user")
        else:
            is_wrong = fault == "same_role" and before is not None and (before.role, turn.role) in _NOT_ALTERNATING
        if is_wrong:
            stands = f"follows a {before.role} message" if before else "opens the history"
            detail = f"The {turn.role} message at {format_path(turn.path)} {stands}; its chat template refuses that."
            digest = part_digest("template", history.messages[int(turn.path[1])] if turn.path[1:] else None, ())
            yield Violation(("invalid_turn_order",), digest, turn.path, TEMPLATE, detail)
        before, has_user = turn, has_user or turn.role == "user"


def _flaw_violation(rule: FlawRule, flaw: Flaw, history: History) -> Violation:
    path, detail = flaw.path, rule.detail.format(excerpt(format_path(flaw.path), 200))
    # These two are faults of a request as a whole, wherever they show.
    if flaw.kind in ("cache_mark", "tool_block"):
        digest = digest_of(flaw.kind)
    elif path[0] == history.key:
        digest = part_digest(flaw.kind, history.messages[int(path[1])], path[2:])
    else:
        digest = part_digest(flaw.kind, None, path)
    return Violation((rule.reason,), digest, path, flaw.kind.replace("_", " "), detail)


def _tool_violation(fault: DefinitionFault) -> Violation:
    """One for each tool and reason, however many requests offer it."""
    reason, tool = fault.reason, shortened(fault.tool)
    return Violation(
        (reason,), digest_of(["tools", reason, tool]), fault.path, tool or "tools", fault.detail, tool, "tools"
    )


def part_digest(label: str, message: Any, inside: Path) -> str:
    """Names a place in a message by the message's content, which stays the same when its cache marker moves."""
    return digest_of(json.dumps([label, _unmarked(message), inside], sort_keys=True, default=repr))


def _unmarked(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _unmarked(each) for key, each in value.items() if key != "cache_control"}
    return list(map(_unmarked, value)) if isinstance(value, list) else value


def _is_prompt(turn: Turn) -> bool:
    return turn.role == "user" and any(isinstance(part, Block) for part in turn.parts)
