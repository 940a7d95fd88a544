"""What changed in a history between two requests."""

from difflib import SequenceMatcher
from typing import Any

from toolwitness.history.reading.recent import shared_start
from toolwitness.subjects.threads import ModelAttempt

_MOST_COMPARED = 500  # messages between the first difference and the last; the time grows with the square
_MOST_LISTED = 20


def changes_since_accepted(attempt: ModelAttempt) -> dict[str, Any] | None:
    """Runs of indexes, each as its first and last. Those of `removed` are the accepted request's."""
    accepted = attempt.last_accepted
    if (
        accepted is None
        or attempt.fact.has_gaps
        or not (old := _signatures(accepted))
        or not (new := _signatures(attempt))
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


def _signatures(attempt: ModelAttempt) -> list[int]:
    history = attempt.fact.history
    return [message.signature for segment in history.segments for message in segment.messages] if history else []
