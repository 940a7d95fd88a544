"""A finding with all that is known of it, as JSON: for the API, and for coding assistants."""

from typing import Any

from toolwitness.errors import NotFound
from toolwitness.events.values import excerpt, unescaped
from toolwitness.findings.catalogue import CAUSES, REASONS
from toolwitness.findings.finding import Finding
from toolwitness.services.caller import Caller
from toolwitness.services.findings import finding_named, with_reviews
from toolwitness.services.steps import steps_of
from toolwitness.store.reads.causes import story_of
from toolwitness.store.reads.repairs import repair_of
from toolwitness.store.reads.timeline import EventRow, StoredTimeline

STEPS = 30  # in one answer
_CHARS = 4000  # of one text
_BEFORE, _AFTER = 6, 3  # events around a finding's


def explain(caller: Caller, name: str) -> dict[str, Any]:
    finding = finding_named(caller, name)
    reason, story = REASONS.get((finding.check, finding.reason)), story_of(caller.database, finding)
    timeline = StoredTimeline(caller.database, finding.conversation)
    return {
        "finding": with_reviews(caller, finding).to_json(),
        "rule": reason and reason.explanation,
        "likely_cause": CAUSES.get(finding.evidence.get("cause", "")),
        "story": f"{story.origin()} {story.sequel()}".strip(),
        "causes": [_briefly(each) for each in (*filter(None, [story.routing]), *story.causes[::-1])],
        "effects": [_briefly(each) for each in story.effects],
        "steps": _steps(timeline, timeline.around(finding.events, before=_BEFORE, after=_AFTER)),
    }


def read_transcript(caller: Caller, conversation: str, start: int = 1) -> dict[str, Any]:
    timeline = StoredTimeline(caller.database, conversation)
    if not (total := timeline.total()):
        raise NotFound(f"There is no conversation {excerpt(conversation)!r} in this store.")
    rows = timeline.starting(start, STEPS)
    following = rows[-1].number + 1 if rows and rows[-1].number < total else None
    return {"conversation": conversation, "events": total, "next_from": following, "steps": _steps(timeline, rows)}


def repair_for(caller: Caller, name: str) -> dict[str, Any]:
    """Of the history that shows the finding, or else that shows what caused it."""
    finding = finding_named(caller, name)
    for each in (finding, *story_of(caller.database, finding).causes):
        if each.events and (repair := repair_of(caller.database, each.conversation, each.events[0])):
            return {field: value for field, value in repair._asdict().items() if field != "time"}
    raise NotFound(f"No recorded history shows this finding, so there is none to repair. {finding.action}".strip())


def _briefly(finding: Finding) -> dict[str, Any]:
    return {name: getattr(finding, name) for name in ("id", "verdict", "check", "reason", "message", "action")}


def _steps(timeline: StoredTimeline, rows: list[EventRow]) -> list[dict[str, Any]]:
    """Each with the messages that no earlier event showed."""
    earlier = [row for row in timeline.repeated_at(rows[0].number) if row not in rows] if rows else []
    numbers = {row.digest: row.number for row in rows}
    return [
        {"number": numbers[step.digest]}
        | step.to_json()
        | {"summary": unescaped(step.summary), "messages": step.messages}
        for step in steps_of((record for _, record in timeline.records([*earlier, *rows])), _CHARS)
        if step.digest in numbers
    ]
