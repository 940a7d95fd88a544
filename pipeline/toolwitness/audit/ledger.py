"""Folds a conversation's facts, in order, and judges the subjects that they changed."""

import logging
from collections.abc import Callable, Iterator
from typing import Any

from toolwitness.audit.claims import ClaimLedger
from toolwitness.audit.threads import Subjects, ThreadLedger
from toolwitness.audit.waits import Waits
from toolwitness.checks.facts import (
    CallFact,
    CitationFact,
    ConfigFact,
    CustomFact,
    DecisionFact,
    ExchangeFact,
    Fact,
    Origin,
    ProblemFact,
    ReductionFact,
    RepairFact,
    ResultFact,
)
from toolwitness.checks.outcome import Outcome
from toolwitness.checks.registry import JUDGES
from toolwitness.checks.subjects import Attempt, Histories, Subject, Unjudged
from toolwitness.events.losses import LOSS_CHECK, LOSS_REASON
from toolwitness.events.times import Micros
from toolwitness.events.values import excerpt
from toolwitness.findings.catalogue import OWN_REASONS, REASONS
from toolwitness.findings.finding import Finding, Key, finding_id
from toolwitness.findings.policy import Policy

log = logging.getLogger(__name__)

_IN_THREAD: dict[type[Fact], Callable[[ThreadLedger, Any], None]] = {
    CallFact: ThreadLedger.call,
    ResultFact: ThreadLedger.result,
    ReductionFact: ThreadLedger.reduction,
    RepairFact: ThreadLedger.repair,
}
_IN_CONVERSATION: dict[type[Fact], Callable[[ClaimLedger, Any], None]] = {
    ConfigFact: ClaimLedger.config,
    CitationFact: ClaimLedger.citation,
    DecisionFact: ClaimLedger.decision,
    CustomFact: ClaimLedger.own_check,
}
# What a setting of the telemetry can cause.
_LEFT_OUT = frozenset(
    {"content_not_captured", "arguments_not_captured", "history_not_visible", "token_count_unavailable"}
)


def failure(origin: Origin, error: Exception) -> ProblemFact:
    """One of our own bugs costs one event its verdicts, and never stops the pipeline."""
    log.error("A check failed on event %r", origin.id, exc_info=error)
    return ProblemFact(origin, "check_failed", f"failed:{origin.id}", _failed(f"Event {origin.id}", error), ())


class Ledger:
    def __init__(self, conversation: str, policy: Policy) -> None:
        self._conversation = conversation
        self._policy = policy
        self._changed: Subjects = {}
        self._threads: dict[str, ThreadLedger] = {}
        self._active: dict[str, ThreadLedger] = {}  # since the last judging
        self._claims: ClaimLedger | None = None
        self._histories: Histories | None = None
        self._attempts: dict[str, Attempt] = {}  # by event id
        self._early_retries: dict[str, list[Attempt]] = {}  # by the id that they name, until that call is seen
        self._waits = Waits()
        self._failed: set[str] = set()

    @property
    def waiting_since(self) -> Micros | None:
        return self._waits.earliest()

    def fold(self, fact: Fact) -> None:
        try:
            if step := _IN_THREAD.get(type(fact)):
                step(self._active.get(fact.origin.thread) or self._activate(fact.origin.thread), fact)
            elif type(fact) is ExchangeFact:
                if attempt := self._activate(fact.origin.thread).exchange(fact):
                    self._link_retries(attempt)
                if fact.chat:
                    self._count_history(fact)
            elif type(fact) is ProblemFact:
                self._changed[Unjudged(("input", fact.key), fact.origin.id, fact.origin, fact=fact)] = None
            else:
                self._claims = self._claims or ClaimLedger(self._changed)
                _IN_CONVERSATION[type(fact)](self._claims, fact)
                if type(fact) is CustomFact and (fact.name, fact.reason) == (LOSS_CHECK, LOSS_REASON):
                    for thread in self._threads.values():
                        thread.excuse_unanswered()
        except Exception as error:
            self.fold(failure(fact.origin, error))

    def judge(self, settled_until: Micros) -> Iterator[tuple[str, Finding | None]]:
        """Each finding that may have changed, by id; None where there is none, or none until a wait is over.

        Waits are over for the events that were received up to `settled_until`.
        """
        for thread in self._active.values():
            thread.spread()
        self._active.clear()
        self._changed.update(dict.fromkeys(self._waits.over(settled_until)))
        for subject in self._changed:
            self._waits.since.pop(subject, None)
            blocked = unresolved = False
            for check, judge in JUDGES[type(subject)].items():
                try:
                    outcome = judge(subject, self._policy)
                except Exception as error:
                    yield from self._fail(check, subject, error)
                    continue
                if self._failed:
                    yield from self._recover(check, subject)
                if outcome and outcome.waits and outcome.origin.received > settled_until:
                    self._waits.begin(subject, outcome.origin.received)
                    outcome = None
                if outcome:
                    finding = self._finding(check, subject.key, subject, outcome)
                    if finding.verdict == "blocked":
                        blocked, unresolved = True, unresolved or not finding.resolved
                    yield finding.id, finding
                elif subject.judged:  # otherwise there is nothing to withdraw
                    yield finding_id(self._conversation, check, subject.key), None
            subject.judged = True
            if blocked and subject.thread:
                thread = self._threads[subject.thread.name]
                thread.blocks[subject] = thread.open_blocks[subject] = None
                if not unresolved:
                    del thread.open_blocks[subject]
        self._changed.clear()

    def clear(self) -> None:
        for thread in self._threads.values():
            thread.clear()

    def _activate(self, name: str) -> ThreadLedger:
        if name not in self._threads:
            self._threads[name] = ThreadLedger(name, self._changed)
        return self._active.setdefault(name, self._threads[name])

    def _link_retries(self, attempt: Attempt) -> None:
        """A retry may be in another thread than the call that failed, or bear an earlier time."""
        for retry in self._early_retries.pop(attempt.label, ()):
            retry.retried = attempt
            self._changed[retry] = None
        if attempt.fact.route and (failed := attempt.fact.route.retry_of) is not None:
            attempt.retried = self._attempts.get(failed)
            if attempt.retried is None:
                self._early_retries.setdefault(failed, []).append(attempt)
        self._attempts[attempt.label] = attempt

    def _count_history(self, fact: ExchangeFact) -> None:
        if self._histories is None:
            self._histories = Histories(("conversation",), self._conversation, fact.origin)
        histories = self._histories
        # A span may leave its messages to a log record.
        span = fact.origin.span
        if fact.history is None or fact.has_gaps:
            if span not in histories.captured_spans:
                known = histories.not_captured.get(span)
                if known is None or (span and fact.has_gaps):
                    histories.not_captured[span] = fact.origin
        else:
            histories.recorded = histories.recorded or fact.origin
            if span:
                histories.captured_spans.add(span)
                histories.not_captured.pop(span, None)
        histories.offended |= bool(fact.violations)
        self._changed[histories] = None

    def _fail(self, check: str, subject: Subject, error: Exception) -> Iterator[tuple[str, Finding | None]]:
        log.error("The %s check failed on %r", check, subject.label, exc_info=error)
        name = finding_id(self._conversation, check, subject.key)
        self._failed.add(name)
        message = _failed(f"The {check} check of {subject.label}", error)
        outcome = Outcome("check_failed", subject.first, (), {"check": check}, message)
        finding = self._finding("intake", ("finding", name), subject, outcome)
        yield from ((name, None), (finding.id, finding))

    def _recover(self, check: str, subject: Subject) -> Iterator[tuple[str, None]]:
        if (name := finding_id(self._conversation, check, subject.key)) in self._failed:
            self._failed.remove(name)
            yield finding_id(self._conversation, "intake", ("finding", name)), None

    def _finding(self, check: str, key: Key, subject: Subject, outcome: Outcome) -> Finding:
        origin = outcome.origin
        entry = OWN_REASONS[outcome.verdict] if outcome.verdict else REASONS[check, outcome.reason]
        events: tuple[str, ...] = (origin.id,)
        for other in outcome.others:
            if other and other.id not in events:
                events += (other.id,)
        if origin.source:
            outcome.evidence["source"] = origin.source
        return Finding(
            finding_id(self._conversation, check, key),
            self._conversation,
            check,
            subject.label,
            entry.verdict,
            outcome.reason,
            outcome.enforced,
            outcome.resolved,
            origin.time,
            origin.agent,
            subject.tool or None,
            origin.provider,
            origin.model,
            outcome.message,
            (outcome.reason in _LEFT_OUT and origin.remedy) or entry.action,
            events,
            outcome.evidence,
            outcome.cause and finding_id(self._conversation, *outcome.cause),
        )


def _failed(what: str, error: Exception) -> str:
    return f"{what} could not be judged: {type(error).__name__}: {excerpt(str(error))}"
