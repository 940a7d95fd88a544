"""Mending the order of turns, for providers that take a call only after a user's turn or a result."""

from itertools import groupby

from toolwitness.dialects import ADDED_PREFIX
from toolwitness.dialects.shape import Turn
from toolwitness.history.rules.violations import FINAL_MESSAGE, TEMPLATE
from toolwitness.repair.draft import Draft
from toolwitness.repair.patches import Copied

NO_OPENING = f"{ADDED_PREFIX} No message was recorded before this point."


def order_turns(draft: Draft) -> None:
    offending = {
        violation.path
        for violation in draft.violations
        if "invalid_turn_order" in violation.reasons and violation.type not in (FINAL_MESSAGE, TEMPLATE)
    }
    if not offending:
        return
    turns = [turn for turn in draft.history.turns if turn.role != "system" and not turn.is_closing_chunk]
    if turns[0].path in offending:
        draft.plan.insert(
            turns[0].path, draft.dialect.write_user_message(NO_OPENING, [], neighbour=draft.message_at(turns[0].path))
        )
        draft.note("add_turn", turns[0].path, "A user turn, marked as added, now comes before the opening call.")
    for role, grouped in groupby(turns, lambda turn: turn.role):
        run = list(grouped)
        # Of several equal call turns, only the first is listed as a violation, so look for the others here.
        late = any(turn.path in offending or (turn.first_call and not run[0].first_call) for turn in run[1:])
        if role == "assistant" and late:
            _join(draft, run)


def _join(draft: Draft, run: list[Turn]) -> None:
    if not all(isinstance(draft.at(turn.path).get("parts"), list) for turn in run):
        return
    end = (*run[0].path, "parts", len(run[0].parts))
    for turn in run[1:]:
        for part in turn.parts:
            draft.remove_part(part.path)
            draft.plan.insert(end, Copied(part.path))
        draft.note("join_turns", turn.path, "It is joined to the model's turn before it.")
