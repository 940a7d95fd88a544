"""Runs the steps of a repair in order, and repeats them until none changes anything."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from toolwitness.dialects.fields import Json, compact, decoded, mapping
from toolwitness.dialects.providers.refusals import refuses_block_type, refuses_turn_order
from toolwitness.dialects.shape import Answer, Block, Path, format_path
from toolwitness.events.models import HistorySnapshot, ModelCall
from toolwitness.events.values import excerpt
from toolwitness.findings.catalogue import REASONS
from toolwitness.history.reading.exchange import Exchange, read_exchange
from toolwitness.history.rules.blame import blame, is_explained
from toolwitness.history.rules.faults import find_faults
from toolwitness.history.rules.summaries import is_signed_thinking
from toolwitness.history.rules.violations import Violation
from toolwitness.repair import blocks, calls, definitions, flaws, turns
from toolwitness.repair.draft import Draft
from toolwitness.repair.edits import Edit, RepairResult, UnboundThinking, Unmended
from toolwitness.repair.patches import Operation, Plan, apply_patch, pointer
from toolwitness.repair.recorded import RecordedResult, assign
from toolwitness.repair.results import ResultMender

# One edit can cause another fault, as when a kept text lands between a call and its result. So the steps repeat.
_MAX_PASSES = 6
_WHY_LEFT = {
    "foreign_block": "The dialect has no such block, and removing it would lose content; convert the history.",
    "missing_signature": "Only the model can sign its call, and a stand-in would claim that it had.",
    "invalid_media": "Only a smaller image would be taken, and making one would change what the model was shown.",
    "missing_tool_config": "The tools' definitions are not in the record. Send the request with its toolConfig.",
    "duplicate_tool": "The two definitions differ, and nothing says which was meant.",
    "invalid_turn_order": "Adding, moving or joining messages would change what the model was told.",
    "refused_part": "The provider refused this part, and no edit is known for its reason. Read the error.",
    "truncated_arguments": "The reply was cut at its length limit, and the rest of the arguments was never written.",
}
_OF_FLAWS = (
    "replace_character",
    "retype_field",
    "rename_tool",
    "add_field",
    "drop_empty",
    "drop_id",
    "drop_cache_mark",
    "move_media",
)
_NO_EDIT = "No edit is known that mends it and keeps all that was recorded."


def mend(event: ModelCall | HistorySnapshot, recorded: Sequence[RecordedResult] = ()) -> RepairResult:
    """Repair a copy of the event's request or messages. `recorded` holds real results that were reported elsewhere."""
    exchange = read_exchange(event)
    original = exchange.body
    if exchange.history is None:
        return RepairResult(
            original, exchange.dialect_name, unobservable=("Its messages were not recorded.",) * exchange.chat
        )
    if not exchange.history.turns:
        return RepairResult(original, exchange.dialect_name, unmended=tuple(_refusal_left(exchange, None)))
    key = exchange.history.key
    given = original if isinstance(original, list) else original[key]
    messages = decoded(given) if key == "messages" else given
    beside = mapping(original)
    mending = _RepairRun(event, exchange, key, beside | {key: messages if isinstance(messages, list) else [messages]})
    if not exchange.history.has_unknown_tools:  # any edit could damage what cannot be read
        mending.run(recorded)
    draft, patch = mending.draft, mending.patch
    if given is original:
        patch = [_in_list(operation, pointer((key,))) for operation in patch]
    elif patch and not isinstance(given, list):
        others = [operation for operation in patch if operation["path"].split("/")[1] != key]
        value = compact(draft.messages) if isinstance(given, str) else draft.messages
        patch = others + [{"op": "replace", "path": pointer((key,)), "value": value}] * (others != patch)
    return RepairResult(
        mended=apply_patch(original, patch),
        dialect=exchange.dialect_name,
        edits=tuple(mending.edits),
        patch=tuple(patch),
        unmended=(*_unmended(draft), *_refusal_left(exchange, mending.edits)),
        unbound_thinking=_unbound_thinking(messages, draft) if patch else None,
        unobservable=tuple(_unobservable(draft)),
    )


class _RepairRun:
    def __init__(self, event: ModelCall | HistorySnapshot, exchange: Exchange, key: str, document: Json) -> None:
        self._event = event
        self._plans: list[Plan] = []
        self.edits: list[Edit] = []
        self.patch: list[Operation] = []
        self.draft = Draft(key, document, exchange, self._origin)

    def run(self, recorded: Sequence[RecordedResult]) -> None:
        def mend_results(draft: Draft) -> None:
            if any(pair.faults for pair in draft.pairs):
                ResultMender(draft, assign(recorded, draft.pairs)).mend()

        # Fix ids after results, because `recorded` refers to calls by their original ids.
        steps = (
            *(blocks.strip_artifacts, blocks.mend_foreign_blocks, calls.wrap_arguments, calls.separate_calls),
            *(mend_results, calls.separate_reused_ids, calls.fit_ids, *flaws.STEPS, turns.order_turns),
            definitions.drop_repeated_tools,
        )
        for _ in range(_MAX_PASSES):
            if not sum(map(self._apply_step, steps)):
                break

    def _apply_step(self, step: Callable[[Draft], None]) -> bool:
        draft = self.draft
        step(draft)
        if not draft.edits:
            return False
        draft.remove_emptied()
        patch = draft.plan.patch()
        document = apply_patch(draft.document, patch)
        # Text whose half a surrogate pair was replaced on reading equals its mended form.
        if document == draft.document and draft.edits[0].action != "replace_character":
            draft.start_over()
            return False
        self._plans.append(draft.plan)
        self.edits += draft.edits
        self.patch += patch
        self.draft = Draft(draft.key, document, self._read_again(document), self._origin)
        return True

    def _read_again(self, document: Json) -> Exchange:
        event, draft = self._event, self.draft
        changes: dict[str, Any] = {"messages": document[draft.key]}
        if isinstance(event, ModelCall):
            changes = {"request": document, "status": None, "response": None, "error": None}
        exchange = read_exchange(event.model_copy(update=changes | {"dialect": draft.dialect.name}))
        answer = draft.exchange.answer
        return replace(exchange, answer=None if answer and _explains(draft.edits, answer) else answer)

    def _origin(self, path: Path) -> Path:
        for plan in reversed(self._plans):
            path = plan.earlier(path)
        return path


def _explains(edits: list[Edit], answer: Answer) -> bool:
    """Whether these edits fix what the provider refused. If so, the refusal is no evidence against the rest."""
    if edits[0].action in _OF_FLAWS:
        return False
    in_content = edits[0].call_id is None and edits[0].action in ("strip_blocks", "keep_as_text")
    if answer.outcome == "refused_content":
        return in_content and refuses_block_type(answer.error or "")
    in_pairs = not in_content and edits[0].action != "rewrite_arguments"
    return answer.outcome == "refused_pairing" and in_pairs and not refuses_turn_order(answer.error or "")


def _in_list(operation: Operation, prefix: str) -> Operation:
    return {key: value.removeprefix(prefix) if key in ("path", "from") else value for key, value in operation.items()}


def _unmended(draft: Draft) -> Iterator[Unmended]:
    for check, reason, paths, _ in find_faults(draft.exchange):
        if REASONS[check, reason].verdict == "blocked":
            why = _WHY_LEFT.get(reason) or next(filter(None, map(draft.declined.get, paths)), _NO_EDIT)
            yield Unmended(check, reason, format_path(draft.origin(paths[0])), why)


def _refusal_left(exchange: Exchange, edits: Sequence[Edit] | None) -> Iterator[Unmended]:
    """A recorded refusal counts as mended only if a block of the history explains it. Those are reported apart."""
    answer = exchange.answer
    if answer is None or REASONS["response", answer.outcome].verdict != "blocked" or answer.accepted:
        return
    found = [(each.check, each.reason) for each in find_faults(exchange)]
    if is_explained(exchange, [each for each in found if REASONS[each].verdict == "blocked"]):
        return
    blamed = blame(exchange, ())
    if isinstance(blamed, Violation):
        yield Unmended("history", "refused_part", format_path(blamed.path), _WHY_LEFT["refused_part"])
    elif not (blamed and blamed.path and any(edit.action == "rename_call" for edit in edits or ())):
        said = f": {excerpt(answer.error, 300)}" if answer.error else "."
        yield Unmended("response", answer.outcome, "request", f"No edit addresses why the provider refused it{said}")


def _unobservable(draft: Draft) -> Iterator[str]:
    for violation in draft.violations:
        if not violation.is_block:
            yield f"{violation.detail} So nothing is changed."
    for pair in draft.pairs:
        if pair.gap:
            place = format_path(draft.origin(pair.first.path))
            if pair.gap == "hidden":
                yield f"The other half of {place} may be in a part of the history that the record does not show."
            else:
                yield f"The call at {place} has no result yet, and may still get one."


def _unbound_thinking(original: list[Any], draft: Draft) -> UnboundThinking:
    pairs = enumerate(zip(original, draft.messages, strict=False))
    changed = next((n for n, (old, new) in pairs if old != new), min(len(original), len(draft.messages)))
    unbound = [
        place
        for turn in draft.history.turns
        for part in turn.parts
        if isinstance(part, Block) and is_signed_thinking(part) and int(turn.path[1]) >= changed
        # In the first message that changed, a block that kept its place has nothing new before it.
        if (place := draft.origin(part.path)) != part.path or int(turn.path[1]) > changed
    ]
    return UnboundThinking(changed, unbound[0] if unbound else None, len(unbound))
