"""Repairs results so that each call has one, where the provider wants it. Any other result is kept as text."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

from toolwitness.dialects import ADDED_PREFIX, result_text
from toolwitness.dialects.blocks import type_of
from toolwitness.dialects.fields import Json, decoded, mapping, objects
from toolwitness.dialects.results import MEDIA_KEYS, MEDIA_TYPES
from toolwitness.dialects.shape import Block, Call, Path, Result
from toolwitness.events.values import excerpt
from toolwitness.history.rules.pairing import Pair
from toolwitness.repair.blocks import foreign_halves
from toolwitness.repair.draft import Draft
from toolwitness.repair.patches import Copied
from toolwitness.repair.recorded import RecordedResult

NO_RESULT = f"{ADDED_PREFIX} No result was recorded for this call. It is unknown whether the tool ran."

# How a result that is written as text begins, such as "[read_file for 'a.md'] Result:" or "<tool_response>".
_WORD = r"(?:result|output|observation|response|returned)s?"
_LABEL = re.compile(rf"(?i)[^\n]{{0,200}}?{_WORD}(?![a-z])[^\n?]{{0,100}}?[:>\]]")
_BARE_LABEL = re.compile(rf"(?i)\W*(?:(?:tool|function)[ _]?)?{_WORD}\W*")
_MISPLACED = ("result_not_adjacent", "result_after_content")
_IN_ANOTHER_DIALECT = "Its other half is there, but in another dialect's spelling; convert the history."


class ResultMender:
    def __init__(self, draft: Draft, recorded: Mapping[Path, RecordedResult | None]) -> None:
        self._draft = draft
        self._recorded = recorded
        self._foreign = {half.id for _, half in foreign_halves(draft)}
        self._results_at_path = Counter(result.path for pair in draft.pairs for result in pair.results)
        self._call_paths = {call.path for match in draft.matching.matches for call in match.calls}
        starts = {turn.path: n for n, turn in enumerate(draft.matching.steps)}
        self._step_of: dict[Path, int] = {}  # by message
        self._results_by_step: defaultdict[int, list[Result]] = defaultdict(list)  # each step's results
        self._said: defaultdict[int, list[str]] = defaultdict(list)  # the user's texts in each step
        step = 0
        for turn in draft.history.turns:
            step = self._step_of[turn.path] = starts.get(turn.path, step)
            self._results_by_step[step] += (part for part in turn.parts if isinstance(part, Result))
            if turn.role == "user":
                self._said[step] += (part.text for part in turn.parts if isinstance(part, Block) and part.text)
        asked = {match.place.step for match in draft.matching.matches if match.calls}
        self._followed_by_text = {n for n in asked if self._said.get(n + 1) and not self._results_by_step.get(n + 1)}

    def mend(self) -> None:
        draft = self._draft
        asked: defaultdict[int, list[Pair]] = defaultdict(list)
        for pair, match in zip(draft.pairs, draft.matching.matches, strict=True):
            if pair.call and pair.call.server:
                self._mend_server_call(pair, pair.call)
            elif pair.call:
                asked[match.place.step].append(pair)
        for step, pairs in asked.items():
            if any(pair.faults for pair in pairs):
                self._answer(step, pairs)
        # Last, so that a text which is inserted at the same place as a result comes after it.
        for pair, match in draft.faulty("duplicate_result", "orphan_result"):
            if pair.call is None:
                self._keep_orphans_as_text(pair.results)
            elif len(match.calls) == 1:
                self._keep_one([result for result in pair.results if not result.running])

    def _mend_server_call(self, pair: Pair, call: Call) -> None:
        reasons = {fault.reason for fault in pair.faults}
        if "missing_result" in reasons:
            self._draft.declined[call.path] = "The provider ran this tool, and only the provider can write its result."
        elif reasons == {"result_not_adjacent"} and _is_block(call.path) and _is_block(pair.results[0].path):
            self._draft.plan.insert(_after(call.path), self._moved(pair.results[0]))

    def _answer(self, step: int, pairs: list[Pair]) -> None:
        """Insert one step's missing and misplaced results among those in place, in the order of the calls."""
        draft, to_insert = self._draft, [self._result_to_insert(pair) for pair in pairs]
        leaving = {value.path for value in to_insert if isinstance(value, Copied)}
        place, staying = self._place_after(step, leaving)
        if place is None:
            values = [value for value in to_insert if value]
            if values and draft.dialect.result_blocks_key:
                values = [draft.dialect.write_results_message(values)]
            for value in values:
                draft.plan.insert(self._new_message_after(step, pairs), value)
            return
        places = []
        for pair in reversed(pairs):
            if pair.results and pair.results[0].path in staying:
                place = pair.results[0].path
            places.append(place)
        for value, before in zip(to_insert, reversed(places), strict=True):
            if value:
                draft.plan.insert(before, value)

    def _result_to_insert(self, pair: Pair) -> Any:
        """The result to put after this call, if any."""
        draft, call, reasons = self._draft, pair.call, {fault.reason for fault in pair.faults}
        assert call is not None
        if not reasons.isdisjoint(("duplicate_call_id", "duplicate_result")):
            return None  # a later pass handles it, once the duplicates are gone
        if not reasons.isdisjoint(_MISPLACED):
            result = pair.results[0]
            fits = _is_block(result.path) if draft.dialect.result_blocks_key else len(result.path) == 2
            return self._moved(result) if fits and self._results_at_path[result.path] == 1 else None
        return self._new_result(call) if "missing_result" in reasons else None

    def _new_result(self, call: Call) -> Json | None:
        draft, real = self._draft, self._recorded.get(call.path)
        if call.id in self._foreign:
            draft.declined[call.path] = _IN_ANOTHER_DIALECT
            return None
        if real is None and self._may_be_answered_as_text(call):
            draft.declined[call.path] = "The message after it may answer it as text, which a placeholder would deny."
            return None
        if call.path in self._recorded and (real is None or real.content is None):
            draft.declined[call.path] = (
                "A result was recorded under this id, but without its content, or for one of several calls with the "
                "id. A placeholder would deny it; put the right result in by hand."
            )
            return None
        content, is_error = (real.content, real.is_error) if real else (NO_RESULT, True)
        text, item, message = result_text(content) or "", mapping(draft.at(call.path)), draft.message_at(call.path)
        in_place = draft.dialect.answer_in_place(item, text, is_error=is_error)
        result = in_place or draft.dialect.write_result(call, text, is_error=is_error, item=item, message=message)
        after = {"content": content, "is_error": is_error}
        if result is None:
            draft.declined[call.path] = "This kind of call cannot be answered with text; anything else is invented."
        elif real:
            draft.note("restore_result", call.path, "Its recorded result is put back.", call.id, after=after)
        else:
            draft.note("add_result", call.path, "It gets an error result, marked as added.", call.id, after=after)
        for key, value in (in_place or {}).items():
            draft.plan.set((*call.path, key), value)
        return None if in_place else result

    def _may_be_answered_as_text(self, call: Call) -> bool:
        step = self._step_of[call.path[:2]]
        texts = self._said.get(step + 1, ())
        names = [name for name in (call.tool, call.id) if name]
        labels = (found[0] for text in texts if (found := _LABEL.match(text)))
        is_named = any(_BARE_LABEL.fullmatch(label) or any(name in label for name in names) for label in labels)
        # One interruption leaves one round so. Several in a row are how this agent writes its results.
        around = ({step + 2 * (first + n) for n in range(3)} for first in (-2, -1, 0))
        return is_named or any(steps <= self._followed_by_text for steps in around)

    def _place_after(self, step: int, leaving: set[Path]) -> tuple[Path | None, set[Path]]:
        """Return where the results after a step end, and the paths of those that stay.

        The position is None if there is no existing message to add results to.
        """
        draft, steps = self._draft, self._draft.matching.steps
        if step + 1 == len(steps) or (following := steps[step + 1]).role not in ("user", "tool"):
            return None, set()
        key = draft.dialect.result_blocks_key
        within = (*following.path, key) if key else (draft.key,)
        present = [result.path for result in self._results_by_step[step + 1] if result.path[:-1] == within]
        if staying := [path for path in present if path not in leaving]:
            return _after(staying[-1]), set(staying)
        if key and draft.dialect.alternates_roles and isinstance(draft.at(following.path).get(key), list):
            return (*within, 0), set()
        return None, set()

    def _new_message_after(self, step: int, pairs: list[Pair]) -> Path:
        draft, steps = self._draft, self._draft.matching.steps
        if draft.dialect.merges_same_role:
            return steps[step + 1].path if step + 1 < len(steps) else (draft.key, len(draft.messages))
        assert pairs[-1].call is not None
        return _after(pairs[-1].call.path[:2])

    def _moved(self, result: Result) -> Copied:
        self._draft.remove_part(result.path)
        self._draft.note("move_result", result.path, "It is moved to its call.", result.id)
        return Copied(result.path)

    def _keep_one(self, results: list[Result]) -> None:
        """Keep one of a call's results.

        Prefer a real one to a placeholder, then a success to an error, then the first.
        """
        if not all(map(self._can_remove, results)):
            return
        draft, first = self._draft, results[0]
        best = min(results, key=lambda result: (result.added, result.is_error, not result.text))
        if best is not first and len(best.path) == len(first.path) and isinstance(first.path[-1], int):
            draft.plan.insert(first.path, self._moved(best))
        for result in results:
            if result is best:
                continue
            if _is_our_placeholder(result) or self._content(result) == self._content(best):
                draft.remove_part(result.path)
                draft.note(
                    "drop_repeat", result.path, "It says nothing that the result which stays does not.", result.id
                )
            else:
                self._keep_as_text(result, "Another result was recorded for")

    def _keep_orphans_as_text(self, results: list[Result]) -> None:
        for result in results:
            if result.id in self._foreign:
                self._draft.declined[result.path] = _IN_ANOTHER_DIALECT
            elif self._can_remove(result):
                self._keep_as_text(result, "No call in this history goes with the result recorded for")

    def _can_remove(self, result: Result) -> bool:
        if self._results_at_path[result.path] > 1:
            self._draft.declined[result.path] = "Its message also answers other calls."
        elif result.path in self._call_paths:
            self._draft.declined[result.path] = "Its part also holds a call."
        elif mapping(self._draft.fields(result.path)[1].get("output")).get("type") == "computer_screenshot":
            self._draft.declined[result.path] = "It is a screenshot, which cannot be kept as text."
        return result.path not in self._draft.declined

    def _content(self, result: Result) -> tuple[str | None, bool, list[Json]]:
        fields = self._draft.fields(result.path)[1]
        blocks = [block for key in ("content", "output", "parts") for _, block in objects(fields.get(key))]
        media = [block for block in blocks if type_of(block) in MEDIA_TYPES or type_of(block) in MEDIA_KEYS]
        return result.text, result.is_error, media

    def _keep_as_text(self, result: Result, lead: str) -> None:
        draft, (said, is_error, media) = self._draft, self._content(result)
        name = excerpt(" ".join(filter(None, (result.tool, result.id))), 200) or "a tool"
        text = f"{ADDED_PREFIX} {lead} {name}. The tool's {'error' if is_error else 'output'}, verbatim:\n{said or ''}"
        step = self._step_of[result.path[:2]]
        role, last = draft.matching.steps[step].role, self._results_by_step[step][-1].path
        draft.remove_part(result.path)
        if _is_block(last) and (role == "assistant" or (role == "user" and draft.dialect.alternates_roles)):
            for block in (draft.dialect.write_text(text, role), *media):
                draft.plan.insert(_after(last), block)
        else:
            draft.plan.insert(
                _after(last[:2]), draft.dialect.write_user_message(text, media, neighbour=draft.message_at(result.path))
            )
        draft.note("keep_as_text", result.path, "It cannot stay a result, so it is kept as marked text.", result.id)


def _is_our_placeholder(result: Result) -> bool:
    return result.text == NO_RESULT or list(mapping(decoded(result.text)).values()) == [NO_RESULT]


def _is_block(path: Path) -> bool:
    return len(path) > 2 and isinstance(path[-1], int)


def _after(path: Path) -> Path:
    return (*path[:-1], int(path[-1]) + 1)
