"""Which findings fail a run of `check`, or a test."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches

from toolwitness.events.values import counted
from toolwitness.findings.catalogue import REASONS
from toolwitness.services.baseline import Signature

BLOCKED, UNOBSERVABLE = 1, 3  # exit statuses
FAIL_ON = ("blocked", "unobservable")


@dataclass
class QualityGate:
    found: Counter[Signature]
    fail_on: str
    ignored: Collection[str] = ()  # each is `reason` or `check/reason`
    baseline: Mapping[Signature, int] = field(default_factory=dict)

    def faults(self) -> dict[Signature, int]:
        """What neither passed nor is ignored."""
        return {each: n for each, n in self.found.items() if each.verdict != "passed" and not self._ignores(each)}

    def excuse(self, signature: Signature) -> str | None:
        """Where there are more than the baseline knows, none is excused: nothing tells which of them is new."""
        if self._ignores(signature):
            return "ignored"
        return "in the baseline" if self.found[signature] <= self.baseline.get(signature, 0) else None

    def fails(self, signature: Signature) -> bool:
        return signature.verdict in ("blocked", self.fail_on) and not self.excuse(signature)

    def status(self) -> int:
        verdicts = {signature.verdict for signature in self.found if self.fails(signature)}
        return BLOCKED if "blocked" in verdicts else UNOBSERVABLE if verdicts else 0

    def notes(self) -> Iterator[str]:
        """What was excused, and where the run differs from the baseline."""
        excused = Counter[str]()
        for signature, count in self.found.items():
            if signature.verdict != "passed" and (excuse := self.excuse(signature)):
                excused[excuse] += count
        for excuse, count in sorted(excused.items()):
            yield f"Not counted in the exit status: {counted(count, 'finding')} {excuse}."
        for signature, known in sorted(self.baseline.items()):
            if (count := self.found[signature]) != known and not self._ignores(signature):
                advice = "" if count > known else " If that is a fix, write the baseline again."
                yield f"{signature}: {count:,} found, and {known:,} in the baseline.{advice}"

    def unknown_reasons(self) -> Iterator[str]:
        """A warning for each. It is no error, since an agent's own checks may give any reason."""
        pairs = {*REASONS, *((each.check, each.reason) for each in self.found)}
        names = {name for check, reason in pairs for name in (reason, f"{check}/{reason}")}
        for name in sorted(set(self.ignored) - names):
            hint = "".join(f" Did you mean {near}?" for near in get_close_matches(name.lower(), names, 1))
            yield f"No check and no finding has the reason {name!r}.{hint}"

    def _ignores(self, signature: Signature) -> bool:
        return signature.reason in self.ignored or f"{signature.check}/{signature.reason}" in self.ignored
