"""Describes a finding's chain of causes and effects in words, for the terminal and the pages."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from toolwitness.events.times import to_datetime
from toolwitness.events.values import as_text, excerpt
from toolwitness.findings.finding import Finding

MAX_TOLD = 10

_TRIED = re.compile(r"Tried to access ([^\s'\"]+)")
_PHRASES = {
    "duplicate_call_id": "an id on two calls ({subject})",
    "duplicate_result": "a second result for call {subject}",
    "missing_result": "call {subject}, left unanswered",
    "orphan_result": "a result with no call ({subject})",
    "result_not_adjacent": "a misplaced result for call {subject}",
    "result_after_content": "a misplaced result for call {subject}",
    "invalid_call_id": "a call id that the provider does not accept",
    "invalid_arguments": "the broken arguments of call {subject}",
    "streaming_artifact": "a streaming artifact stored",
    "foreign_block": "a block of another dialect",
    "invalid_turn_order": "a turn out of order",
    "missing_signature": "a call without its thought signature",
    "single_result_overflow": "the oversize result of call {subject}",
    "round_total_overflow": "the oversize round of call {subject}",
    "refused_pairing": "a {status} for how calls and results pair up",
    "refused_content": "a {status} for the history's content",
    "context_overflow": "a {status} for the request's length",
    "model_not_allowed": "a {status} for a model that the key lacks{model}",
    "refused_tools": "a {status}",
    "refused_other": "a {status}",
    "stream_interrupted": "a stream that broke off",
    "input_truncated": "input that the provider dropped",
    "provider_unavailable": "a call that the provider could not serve",
    "partial_stream_spliced": "a retry that kept half a stream",
    "refusal_retried": "a retry of the same refused request",
    "gateway_bypassed": "a fallback that left the gateway",
    "partial_output_unknown": "a retry that may have kept half a stream",
    "retried_call_not_seen": "a retry of a call that was not recorded",
    "restarted_whole": "a retry",
    "substituted": "a citation that stood in for another ({subject})",
    "source_unreachable": "a source that could not be reached for {subject}",
    "citation_not_found": "a citation that was not found ({subject})",
    "quote_mismatch": "a quote that is not in {subject}",
    "published_blocked_citation": "the publication of draft {subject}",
    "published_unverified": "the publication of draft {subject}",
    "regenerated_without_cause": "the regeneration of draft {subject}",
    "stopped_by_gate": "the stopping of draft {subject}",
    "held": "the holding of draft {subject}",
    "completed": "a call that the provider answered",
}


@dataclass(frozen=True)
class Story:
    finding: Finding
    causes: Sequence[Finding] = ()  # nearest first, and at most MAX_TOLD
    effects: Sequence[Finding] = ()  # likewise
    more_causes: bool = False
    more_effects: bool = False
    routing: Finding | None = None  # the blocked fallback to the refused model, from any conversation

    def origin(self) -> str:
        """What led to the finding; empty if nothing is known to have."""
        sentences = []
        if self.causes:
            phrases = [self._describe(cause) for cause in self.causes] + ["more before that"] * self.more_causes
            led = "The draft was published despite" if self.finding.reason.startswith("published") else None
            sentences.append(f"{led or f'This {self._noun()} came from'} {', after '.join(phrases)}.")
        if self.routing:
            source, target = (_short(self.routing.evidence.get(f"{end}_model")) for end in ("source", "target"))
            key = f"the key {_short(key)}" if (key := self.routing.evidence.get("key")) else "its key"
            sentences.append(
                f"A routing config recorded {self._when(self.routing)} falls back from {source} to {target}, "
                f"which {key} may not use."
            )
        return " ".join(sentences)

    def sequel(self) -> str:
        """What the finding led to; empty if nothing."""
        phrases = [self._describe(effect) for effect in self.effects] + ["more"] * self.more_effects
        if not phrases:
            return ""
        if self.finding.check == "routing":  # they are linked only by the model's name, so no cause is claimed
            return f"Calls to this fallback's target were refused: {'; '.join(phrases)}."
        if any(effect.reason.startswith("published") for effect in self.effects):
            return f"Despite this {self._noun()}, there followed {', then '.join(phrases)}."
        return f"This {self._noun()} led to {', then '.join(phrases)}."

    def _noun(self) -> str:
        status = self.finding.evidence.get("status")
        if self.finding.check == "response" and isinstance(status, int) and status >= 400:
            return str(status)
        return "retry" if self.finding.check == "recovery" else "block" if self.finding.verdict == "blocked" else "step"

    def _describe(self, other: Finding) -> str:
        status, model = other.evidence.get("status"), next(iter(refused_models(other)), None)
        phrase = _PHRASES.get(other.reason, "a finding of {kind}").format(
            subject=_short(other.subject),
            status=status if isinstance(status, int) and status >= 400 else "refusal",
            model=f" ({_short(model)})" if model else "",
            kind=f"{other.check}/{_short(other.reason)}",
        )
        return f"{phrase} {self._when(other)}"

    def _when(self, other: Finding) -> str:
        moment = to_datetime(other.time)
        same_day = moment.date() == to_datetime(self.finding.time).date()
        return f"at {moment:%H:%M} UTC" + ("" if same_day else f" on {moment:%Y-%m-%d}")


class Links:
    """The `caused_by` links among some findings. A link to a finding that is not among them ends the chain."""

    def __init__(self, findings: Iterable[Finding]) -> None:
        self._by_id = {finding.id: finding for finding in findings}
        self._effects: defaultdict[str | None, list[Finding]] = defaultdict(list)
        for finding in sorted(self._by_id.values(), key=lambda each: (each.time, each.id)):
            self._effects[finding.caused_by].append(finding)

    def story(self, finding: Finding) -> Story:
        causes, effects = self._causes_of(finding), self._effects_of(finding)
        told = sorted(effects[:MAX_TOLD], key=lambda each: each.time)
        return Story(finding, causes[:MAX_TOLD], told, len(causes) > MAX_TOLD, len(effects) > MAX_TOLD)

    def _causes_of(self, finding: Finding) -> list[Finding]:
        chain = [finding]
        while len(chain) <= MAX_TOLD + 1 and (cause := self._by_id.get(chain[-1].caused_by or "")):
            if cause in chain:  # calls can claim to retry each other
                break
            chain.append(cause)
        return chain[1:]

    def _effects_of(self, finding: Finding) -> list[Finding]:
        reached = [finding]
        for cause in reached:  # grows as it is walked
            room = MAX_TOLD + 2 - len(reached)
            reached += [effect for effect in self._effects.get(cause.id, [])[:room] if effect.id != finding.id]
        return reached[1:]


def refused_models(finding: Finding) -> list[str]:
    """Return the models that the key may have been refused, the most likely first.

    A gateway's error may name a fallback instead of the requested model, so the name in the error comes first.
    """
    if (finding.check, finding.reason) != ("response", "model_not_allowed"):
        return []
    tried = _TRIED.search(as_text(finding.evidence.get("error") or ""))
    return [name for name in dict.fromkeys([tried and tried[1].rstrip(".,"), finding.model]) if name]


def _short(value: object) -> str:
    return excerpt(as_text(value), 80)
