"""The blocks and turns of one history that break a rule of the `history` check."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from toolwitness.dialects.providers import Rules
from toolwitness.dialects.refusals import refuses_block_type, refuses_turn_order, refuses_unsigned_call
from toolwitness.dialects.shape import Block, Path, Turn, format_path
from toolwitness.events.values import excerpt
from toolwitness.history.exchange import Exchange, History
from toolwitness.history.summaries import SUSPECT_KINDS, call_digest, summarise_block


class Violation(NamedTuple):
    """A block or turn that breaks a rule of the `history` check."""

    reasons: tuple[str, ...]  # in the catalogue's order
    digest: str  # of its content, never of its position
    path: Path
    type: str  # the block's type, or the turn's role
    detail: str  # one sentence with the position
    tool: str | None = None


class TurnRules(NamedTuple):
    """Which of the rules about a turn's surroundings hold for one request."""

    ordered: bool = False  # a call turn must follow a user turn or a result
    refused_order: bool = False  # and the provider has said that this request broke that rule
    signed: bool = False  # the calls since the last prompt must carry their signatures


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
    if any(rules := turn_rules(exchange)):
        violations += _turn_violations(history, rules)
    first: dict[str, Violation] = {}
    for violation in violations:
        first.setdefault(violation.digest, violation)
    return list(first.values())


def suspects_in(turn: Turn) -> list[Block]:
    return [part for part in turn.parts if isinstance(part, Block) and part.kind in SUSPECT_KINDS]


def turn_rules(exchange: Exchange) -> TurnRules:
    rules, history = exchange.rules, exchange.history
    if rules is None or history is None or history.has_gaps:
        return TurnRules()
    refused = refuses_turn_order(exchange.refusal_text("refused_pairing") or "")
    signed = bool(rules.signing_models and re.search(rules.signing_models, (exchange.model or "").lower()))
    if history.dialect.records_signatures:
        signed = signed or refuses_unsigned_call(exchange.refusal_text("refused_content") or "")
    return TurnRules(ordered=rules.turn_order or refused, refused_order=refused, signed=signed)


def _offending(suspects: list[Block], exchange: Exchange, rules: Rules | None) -> list[Block]:
    def always(block: Block) -> bool:
        return block.kind == "artifact" or (block.kind == "foreign_tool" and exchange.sent)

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
        elif not any(map(always, suspects)):
            refused = foreign
    return [block for block in suspects if always(block) or (block.kind == "foreign" and block.type in refused)]


def _block_violation(block: Block, history: History) -> Violation:
    summary, dialect = summarise_block(block), history.dialect.name
    kind, place = excerpt(block.type, 100), format_path(block.path)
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
        problems = {}
        # Gemini is on record taking one round's calls over several turns.
        excused = step_has_call and not rules.refused_order
        if rules.ordered and not excused and (turns[n - 1].role == "assistant" if n else not history.partial):
            stands = f"follows the model's turn at {format_path(turns[n - 1].path)}" if n else "opens the history"
            problems["invalid_turn_order"] = f"{stands}, but must follow a user turn or a function response"
        if rules.signed and n > current and not step_has_call and not call.signed:
            problems["missing_signature"] = f"has no thought signature on its first call, {format_path(call.path)}"
        step_has_call = True
        if problems:
            detail = f"The call turn at {format_path(turn.path)} {'; it also '.join(problems.values())}."
            digest = call_digest(call)
            yield Violation(tuple(problems), digest, turn.path, turn.role, detail, call.tool)


def _is_prompt(turn: Turn) -> bool:
    return turn.role == "user" and any(isinstance(part, Block) for part in turn.parts)
