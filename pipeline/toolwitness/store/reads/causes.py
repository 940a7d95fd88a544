"""What led to a finding and what it led to, and which conversations cannot go on."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from toolwitness.events.times import Micros, to_rfc3339
from toolwitness.findings.finding import Finding
from toolwitness.findings.story import MAX_TOLD, Links, Story, refused_models
from toolwitness.store.engine.database import Database
from toolwitness.store.reads.filters import FindingFilter, rarely
from toolwitness.store.schema.rows import SELECT_FINDING, decode_finding

_LINKED = """conversation = %(conversation)s AND (caused_by IS NOT NULL OR id IN (
    SELECT assumeNotNull(caused_by) FROM current_findings
    WHERE conversation = %(conversation)s AND caused_by IS NOT NULL))"""
# The latest before the refusal; failing that the first after it, since a config is often checked only afterwards.
_FALLBACK_TO = f"""{rarely("`check` = 'routing' AND verdict = 'blocked'")} AND target_model = %(model)s
    ORDER BY toUnixTimestamp64Micro(time) > %(time)s, abs(toUnixTimestamp64Micro(time) - %(time)s), id LIMIT 1"""
_REFUSALS_OF = f"""{rarely("`check` = 'response' AND reason = 'model_not_allowed'")}
    AND (model = %(model)s OR position(error_text, %(tried)s) > 0)
    ORDER BY time DESC, id LIMIT {MAX_TOLD + 1}"""


class Stuck(NamedTuple):
    """A row of the `stuck_conversations` view."""

    conversation: str
    agent: str | None
    since: Micros
    finding: str
    check: str
    reason: str
    message: str
    action: str
    findings: list[str]

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {"since": to_rfc3339(self.since)}


def story_of(database: Database, finding: Finding) -> Story:
    if finding.check == "routing" and (model := finding.evidence.get("target_model")) and finding.verdict == "blocked":
        found = _select(database, _REFUSALS_OF, model=model, tried=f"Tried to access {model}")
        refusals = [refusal for refusal in found if model in refused_models(refusal)]
        return Story(finding, effects=refusals[:MAX_TOLD][::-1], more_effects=len(refusals) > MAX_TOLD)
    return with_routing(database, Links(_select(database, _LINKED, conversation=finding.conversation)).story(finding))


def with_routing(database: Database, story: Story) -> Story:
    """Adds the blocked fallback to a model that was refused in the story, from whichever conversation has it."""
    for refusal in (story.finding, *story.causes):
        for model in refused_models(refusal):
            for routing in _select(database, _FALLBACK_TO, model=model, time=refusal.time):
                return replace(story, routing=routing)
    return story


def select_stuck(database: Database, wanted: FindingFilter, *, limit: int | None = None) -> Iterator[Stuck]:
    """The conversations in which a block that matches is still in the way, newest first."""
    condition, parameters = wanted.to_sql()
    sql = """SELECT conversation, nullIf(agent, ''), toUnixTimestamp64Micro(since), finding, `check`, reason, message,
        action, findings FROM stuck_conversations"""
    if condition != "1":
        sql += f""" WHERE conversation IN (SELECT conversation FROM current_findings
            WHERE {condition} AND id IN (SELECT arrayJoin(findings) FROM stuck_conversations))"""
    sql += " ORDER BY since DESC, conversation" + ("" if limit is None else f" LIMIT {limit:d}")
    return (Stuck(*row) for row in database.rows(sql, parameters))


def _select(database: Database, clauses: str, **parameters: Any) -> list[Finding]:
    sql = f"SELECT {SELECT_FINDING} FROM current_findings WHERE {clauses}"
    return [decode_finding(row) for row in database.rows(sql, parameters)]
