"""The blocks and turns of one history that break a rule of the `history` check."""

import re
from collections.abc import Iterator
from typing import Any

from toolwitness.checks.matching import first_call, is_closing_chunk
from toolwitness.checks.structure import Violation, provider_rules, refusal_text
from toolwitness.dialects.fields import compact
from toolwitness.dialects.providers import Rules
from toolwitness.dialects.refusals import refuses_block_type, refuses_turn_order, refuses_unsigned_call
from toolwitness.dialects.shape import Block, Exchange, History, Turn, format_path
from toolwitness.events.bounds import shortened
from toolwitness.events.values import digest_of, excerpt

_SUSPECT = ("artifact", "foreign", "foreign_tool")
# Adapters add and drop these as they pass a block on.
_INCIDENTAL = ("index", "cache_control")


def find_violations(exchange: Exchange) -> list[Violation]:
    """In history order, blocks before turns. Content that occurs twice is listed at its first place."""
    history = exchange.history
    if history is None:
        return []
    rules = provider_rules(exchange)
    suspects = [
        part for turn in history.turns for part in turn.parts if isinstance(part, Block) and part.kind in _SUSPECT
    ]
    violations = [_block_violation(block, history) for block in _offending(suspects, exchange, rules)]
    if rules is not None and not history.has_gaps:  # these rules are about what comes before and after a turn
        violations += _turn_violations(exchange, history, rules)
    first: dict[str, Violation] = {}
    for violation in violations:
        first.setdefault(violation.digest, violation)
    return list(first.values())


def _offending(suspects: list[Block], exchange: Exchange, rules: Rules | None) -> list[Block]:
    def always(block: Block) -> bool:
        return block.kind == "artifact" or (block.kind == "foreign_tool" and exchange.sent)

    if rules is None or not suspects:
        return [block for block in suspects if always(block)]
    error = refusal_text(exchange, "refused_content") or ""
    foreign = {block.type for block in suspects if block.kind == "foreign"}
    refused = foreign.difference(rules.also_takes) if rules.own_blocks else set()
    if refuses_block_type(error):
        # The text goes on to list the types that are taken, and none of those is the culprit.
        complaint = re.split(r"(?i)supported values|expected tags|, expected|are expected", error)[0]
        if named := re.findall(r"""['`"]([\w.-]+)\\*['`"]""", complaint):
            refused |= foreign.intersection(named)
        elif not any(map(always, suspects)):
            refused = foreign
    return [block for block in suspects if always(block) or (block.kind == "foreign" and block.type in refused)]


def _block_violation(block: Block, history: History) -> Violation:
    raw = block.raw if isinstance(block.raw, dict) else {"value": block.raw}
    digest = _digest({key: value for key, value in raw.items() if key not in _INCIDENTAL and value is not None})
    kind, place = excerpt(block.type, 100), format_path(block.path)
    if block.kind == "foreign":
        reason, detail = "foreign_block", f"The {kind} block at {place} is not part of the {history.dialect} dialect."
    elif block.kind == "foreign_tool":
        reason = "foreign_block"
        detail = (
            f"The {kind} entry at {place} is another dialect's call or result, which {history.dialect} does not read."
        )
    elif "text" in raw and kind.endswith("text"):
        reason, detail = (
            "streaming_artifact",
            f"The text block at {place} has a piece of a streamed call merged into it.",
        )
    else:
        reason, detail = "streaming_artifact", f"The {kind} block at {place} is a piece of a stream, stored as content."
    tool = raw.get("name")
    return Violation((reason,), digest, block.path, kind, detail, shortened(tool) if isinstance(tool, str) else None)


def _turn_violations(exchange: Exchange, history: History, rules: Rules) -> Iterator[Violation]:
    refused = refuses_turn_order(refusal_text(exchange, "refused_pairing") or "")
    ordered = rules.turn_order or refused
    signed = bool(rules.signing_models and re.search(rules.signing_models, (exchange.model or "").lower()))
    # A framework's copy of a call does not show whether the request carried its signature.
    if history.dialect in ("gemini", "openai-chat"):
        signed = signed or refuses_unsigned_call(refusal_text(exchange, "refused_content") or "")
    if not (ordered or signed):
        return
    turns = [turn for turn in history.turns if turn.role != "system" and not is_closing_chunk(turn)]
    # Signatures are checked only since the user last said something, and only on the first call of each step.
    current = max((n for n, turn in enumerate(turns) if _is_prompt(turn)), default=-1)
    step_has_call = False
    for n, turn in enumerate(turns):
        step_has_call = step_has_call and turn.role == "assistant"
        call = first_call(turn)
        if call is None:
            continue
        problems = {}
        # Gemini is on record taking one round's calls over several turns.
        excused = step_has_call and not refused
        if ordered and not excused and (turns[n - 1].role == "assistant" if n else not history.partial):
            stands = f"follows the model's turn at {format_path(turns[n - 1].path)}" if n else "opens the history"
            problems["invalid_turn_order"] = f"{stands}, but must follow a user turn or a function response"
        if signed and n > current and not step_has_call and not call.signed:
            problems["missing_signature"] = f"has no thought signature on its first call, {format_path(call.path)}"
        step_has_call = True
        if problems:
            detail = f"The call turn at {format_path(turn.path)} {'; it also '.join(problems.values())}."
            digest = _digest([call.id, call.tool, call.arguments])
            yield Violation(tuple(problems), digest, turn.path, turn.role, detail, call.tool)


def _is_prompt(turn: Turn) -> bool:
    return turn.role == "user" and any(isinstance(part, Block) for part in turn.parts)


def _digest(content: Any) -> str:
    return digest_of(content if compact(content) is not None else "nested too deeply")
