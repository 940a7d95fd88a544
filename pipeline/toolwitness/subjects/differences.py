"""What changed in a history between two requests."""

from difflib import SequenceMatcher
from typing import Any, NamedTuple
from zlib import decompress

from toolwitness.history.reading.recent import shared_start
from toolwitness.subjects.facts import ExchangeFact
from toolwitness.subjects.threads import ModelAttempt

_MOST_COMPARED = 500  # messages between the first difference and the last; the time grows with the square
_MOST_LISTED = 20
_PARTS = ("the tools", "the prompt", "message 0")  # of a ColdStart
_NEAR = 40  # characters
_SHORTEST_PROMPT = 1000  # characters; two short questions are often alike


def changes_since_accepted(attempt: ModelAttempt) -> dict[str, Any] | None:
    """Runs of indexes, each as its first and last. Those of `removed` are the accepted request's."""
    accepted = attempt.last_accepted
    if (
        accepted is None
        or attempt.fact.has_gaps
        or not (old := signatures(accepted.fact))
        or not (new := signatures(attempt.fact))
    ):
        return None
    start = shared_start(old, new)
    end = shared_start(old[start:][::-1], new[start:][::-1])
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    if len(old) * len(new) > _MOST_COMPARED**2:
        edits: Any = [("replace", 0, len(old), 0, len(new))]
    else:
        edits = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    runs: dict[str, list[list[int]]] = {"added": [], "removed": [], "altered": []}
    for tag, old_from, old_to, new_from, new_to in edits:
        both = min(old_to - old_from, new_to - new_from)
        found = {
            "altered": (new_from, new_from + both),
            "added": (new_from + both, new_to),
            "removed": (old_from + both, old_to),
        }
        for name, (first, stop) in found.items():
            if tag != "equal" and first < stop and len(runs[name]) < _MOST_LISTED:
                runs[name].append([start + first, start + stop - 1])
    return {"since": accepted.first.id, **runs}


def in_words(changes: dict[str, Any]) -> str:
    said = [
        f"{name} {', '.join(str(first) if first == last else f'{first} to {last}' for first, last in changes[name])}"
        for name in ("removed", "altered", "added")
        if changes[name]
    ]
    since = f"Since the accepted request {changes['since']}"
    return f"{since}, by message index: {'; '.join(said)}." if said else f"{since}, no message has changed."


def signatures(fact: ExchangeFact) -> list[int]:
    return [message.signature for message in fact.messages]


class StartChange(NamedTuple):
    where: str
    before: str = ""  # the text round the first byte that differs, if it was kept
    after: str = ""


def changed_start(before: ExchangeFact, after: ExchangeFact) -> StartChange | None:
    """Where a request departs from the one that it carries on. None if it does not, or is about something else."""
    old, new = signatures(before), signatures(after)
    shares_messages = len(new) > 1 and not set(old).isdisjoint(new)  # one alone may be a batch's instruction
    starts = (each.cold_start.parts if each.cold_start else () for each in (before, after))
    for name, *texts in zip(_PARTS, *starts, strict=False):
        if texts[0] != texts[1]:
            was, now = (decompress(each).decode(errors="replace") for each in texts)
            start, end = (shared_start(was[::step], now[::step]) for step in (1, -1))
            if not (shares_messages or 2 * (start + end) > len(now) > _SHORTEST_PROMPT):
                return None
            return StartChange(name, *(each[max(start - _NEAR, 0) : start + _NEAR] for each in (was, now)))
    start = shared_start(old, new)
    # A request that only ends otherwise, as a retry or a new question does, is no sign that anything moves.
    return StartChange(f"message {start}") if not set(old[start + 1 :]).isdisjoint(new[start:]) else None
