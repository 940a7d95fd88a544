"""Which problem each finding of a conversation counts under."""

from collections.abc import Iterator

from msgspec.structs import replace

from toolwitness.findings.finding import Finding, problem_id

_LONGEST_CHAIN = 8


class ProblemIndex:
    """A block that another block caused counts under its first cause. Any other finding counts under its own reason."""

    def __init__(self) -> None:
        self._flagged: dict[str, Finding] = {}
        self._effects: dict[str, dict[str, None]] = {}  # by the id of their cause

    def assign(self, findings: Iterator[tuple[str, Finding | None]]) -> Iterator[tuple[str, Finding | None]]:
        """Each of these with its problem, and then any earlier one whose problem they have changed."""
        changed: dict[str, None] = {}
        for name, finding in findings:
            if finding and finding.verdict != "passed":
                self._flagged[name], changed[name] = finding, None
                if finding.caused_by:
                    self._effects.setdefault(finding.caused_by, {})[name] = None
            else:
                if name in self._flagged:
                    del self._flagged[name]
                    changed[name] = None
                yield name, finding
        affected = changed
        for _ in range(_LONGEST_CHAIN):
            affected = {effect: None for name in affected for effect in self._effects.get(name, ())}
            changed = changed | affected
        for name in changed:
            if (finding := self._flagged.get(name)) and (problem := self._problem_of(finding)) != finding.problem:
                # Not in place, since the one that was handed out is compared with this one.
                self._flagged[name] = finding = replace(finding, problem=problem)
                yield name, finding

    def _problem_of(self, finding: Finding) -> str:
        for _ in range(_LONGEST_CHAIN):
            cause = self._flagged.get(finding.caused_by or "")
            if cause is None or cause.verdict != "blocked" or finding.verdict != "blocked":
                break
            finding = cause
        why = finding.evidence.get("cause")
        return problem_id(finding.check, finding.reason, finding.agent, finding.tool, why if type(why) is str else None)
