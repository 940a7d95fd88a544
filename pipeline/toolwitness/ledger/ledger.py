"""Folds a conversation's facts, in order, and judges the subjects that they changed."""

import logging
from collections.abc import Callable, Iterator, Sequence
from typing import Any, cast

from msgspec.structs import replace

from toolwitness.checks import JUDGES
from toolwitness.events.dimensions import Dimensions
from toolwitness.events.losses import LOSS_CHECK, LOSS_REASON
from toolwitness.events.times import Micros
from toolwitness.events.values import excerpt
from toolwitness.findings.catalogue import LEFT_OUT, OWN_REASONS, REASONS
from toolwitness.findings.finding import FINDING_FIELDS, Finding, Key, finding_id
from toolwitness.findings.policy import Policy
from toolwitness.ledger.calls import CallLedger
from toolwitness.ledger.claims import ClaimLedger
from toolwitness.ledger.exposures import ExposureLedger
from toolwitness.ledger.histories import Namespace
from toolwitness.ledger.mendings import note_mending
from toolwitness.ledger.rounds import spread
from toolwitness.ledger.routing import ThreadRouter, reporter_of
from toolwitness.ledger.runs import RunLedger
from toolwitness.ledger.threads import ThreadLedger
from toolwitness.ledger.waits import Waits
from toolwitness.subjects.base import Subject, UnjudgedInput
from toolwitness.subjects.facts import (
    CallFact,
    CitationFact,
    ConfigFact,
    CustomFact,
    DecisionFact,
    EndFact,
    ExchangeFact,
    Fact,
    LabelsFact,
    Origin,
    ReductionFact,
    RepairFact,
    ResultFact,
    UnjudgedFact,
)
from toolwitness.subjects.outcome import Outcome
from toolwitness.subjects.threads import ConversationHistories, HistoryViolation, ModelAttempt, ToolInvocation
from toolwitness.subjects.tracking import AppendOnly, ChangeLog, Table

logger = logging.getLogger(__name__)

_IN_THREAD: dict[type[Fact], Callable[[CallLedger, Any], None]] = {
    CallFact: CallLedger.call,
    ResultFact: CallLedger.result,
    ReductionFact: CallLedger.reduction,
    RepairFact: CallLedger.repair,
}
_IN_CONVERSATION: dict[type[Fact], Callable[[ClaimLedger, Any], None]] = {
    ConfigFact: ClaimLedger.config,
    CitationFact: ClaimLedger.citation,
    DecisionFact: ClaimLedger.decision,
    CustomFact: ClaimLedger.own_check,
}
_BLANK = Finding(**dict.fromkeys(FINDING_FIELDS, cast(Any, None)))
_RESOLVED_BY_HISTORIES = (ToolInvocation, HistoryViolation)


def failure(origin: Origin, error: Exception) -> UnjudgedFact:
    """One of our own bugs costs one event its verdicts, and never stops the pipeline."""
    logger.error("A check failed on event %r", origin.id, exc_info=error)
    return UnjudgedFact(origin, "check_failed", f"failed:{origin.id}", _failed(f"Event {origin.id}", error), ())


class Ledger:
    def __init__(self, conversation: str, policy: Policy, undo_depth: int = 0) -> None:
        self._conversation = conversation
        self._policy = policy
        self._changes = ChangeLog(undo_depth)
        self._threads = Table[str, ThreadLedger]()
        self._namespaces = Table[str, Namespace]()  # by `id_name`
        self._router: ThreadRouter | None = None  # once there is a span
        self._runs: RunLedger | None = None
        self._exposures: ExposureLedger | None = None
        self._claims: ClaimLedger | None = None
        self._histories = Table[str, ConversationHistories]()  # the only one, once there is a history
        self._attempts = Table[str, ModelAttempt]()  # by event id
        self._early_retries = Table[str, AppendOnly[ModelAttempt]]()  # by the id that they name, until it is seen
        self._labels = AppendOnly[Dimensions]()  # the conversation's, as each event that gives some has left them
        self._waits = Waits()
        self._failed: set[str] = set()  # the findings whose check raised

    @property
    def waiting_since(self) -> Micros | None:
        return self._waits.earliest()

    @property
    def undoable(self) -> int:
        return self._changes.undoable

    @property
    def pointers(self) -> int:
        """What the threads' histories add to its memory."""
        return sum(thread.histories.pool.pointers for thread in self._threads.values())

    def fold(self, fact: Fact, *, undoable: bool = False) -> None:
        """Take in the next fact. Once one is undoable, all later ones must be."""
        self._changes.record(self._fold, fact, undoable=undoable)

    def _fold(self, fact: Fact) -> None:
        try:
            if fact.origin.node and self._router is None:
                self._router = ThreadRouter(self._threads, self._thread)
            if step := _IN_THREAD.get(type(fact)):
                if not (fact.origin.node and fact.origin.node.outer_call):  # the outer span reports the same run
                    step(self._thread_of(fact).calls, fact)
            elif type(fact) is ExchangeFact:
                self._exchange(fact)
            elif type(fact) is EndFact:
                self._end(fact)
            elif type(fact) is LabelsFact:
                self._labels.append(self._labelled(fact.origin))
            elif type(fact) is UnjudgedFact:
                UnjudgedInput(("input", fact.key), fact.origin.id, fact.origin, fact=fact)
            else:
                self._claims = self._claims or ClaimLedger()
                _IN_CONVERSATION[type(fact)](self._claims, fact)
                if type(fact) is CustomFact and (fact.name, fact.reason) == (LOSS_CHECK, LOSS_REASON):
                    for thread in self._threads.values():
                        thread.calls.excuse_unanswered()
        except Exception as error:
            self._fold(failure(fact.origin, error))

    def undo(self, facts: Sequence[Fact], *, for_good: bool) -> None:
        """Take back the latest facts. `for_good` says that some of them will not be folded again."""
        self._changes.undo(len(facts))
        for name in self._threads if self._router else {fact.origin.thread for fact in facts} & self._threads.keys():
            self._threads[name].histories.note_undoing()
            thread = self._threads[name].thread
            # A history or a round that decided one of these may be gone, or may go to another thread.
            if for_good or self._router:
                removed = set(self._changes.removed)
                self._changes.recheck(
                    each for each in (*thread.open_blocks, *thread.resolved_blocks) if each not in removed
                )
        for subject in self._changes.removed:
            self._forget(subject)

    def judge(self, settled_until: Micros) -> Iterator[tuple[str, Finding | None]]:
        """Each finding that may have changed, by id; None where there is none, or none until a wait is over.

        An id can come twice, and then the later one counts. Waits are over for the events that were received up to
        `settled_until`.
        """
        changes = self._changes
        for subject in changes.removed:
            for check in JUDGES[type(subject)]:
                yield from self._recover(check, subject)
                yield finding_id(self._conversation, check, subject.key), None
        spread(changes)
        changes.recheck(self._waits.over(settled_until))
        # Model calls come last, because their costs depend on which results are over the cap.
        for subject in sorted(changes.changed, key=lambda each: type(each) is ModelAttempt):
            yield from self._judge_subject(subject, settled_until, is_new=subject in changes.created)
        changes.changed.clear()
        changes.created.clear()
        changes.removed.clear()

    def clear(self) -> None:
        """Let its memory be freed at once. It cannot be used afterwards."""
        for thread in self._threads.values():
            thread.clear()

    def _judge_subject(
        self, subject: Subject, settled_until: Micros, *, is_new: bool
    ) -> Iterator[tuple[str, Finding | None]]:
        if not is_new:
            self._forget(subject)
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
                if finding.verdict == "blocked" and check != "delivery":  # which no later history can undo
                    blocked, unresolved = True, unresolved or not finding.resolved
                    if check == "size" and isinstance(subject, ToolInvocation):
                        subject.thread.oversize.add(subject)
                yield finding.id, finding
            elif not is_new:  # otherwise there is nothing to withdraw
                yield finding_id(self._conversation, check, subject.key), None
        if blocked and isinstance(subject, _RESOLVED_BY_HISTORIES):
            thread = subject.thread
            (thread.open_blocks if unresolved else thread.resolved_blocks)[subject] = None

    def _thread(self, name: str, id_name: str) -> ThreadLedger:
        if (thread := self._threads.get(name)) is None:
            namespace = self._namespaces.setdefault(id_name, Namespace(AppendOnly(), Table()))
            thread = self._threads[name] = ThreadLedger(name, id_name, namespace)
        return thread

    def _thread_of(self, fact: Fact) -> ThreadLedger:
        if self._router:
            return self._router.for_other(fact)
        return self._threads.get(name := fact.origin.thread) or self._thread(name, name)

    def _exchange(self, fact: ExchangeFact) -> None:
        router, origin = self._router, fact.origin
        if fact.is_hollow:
            histories = self._all_histories(origin)
            histories.hollow = histories.hollow or fact
            return
        thread, known = router.for_exchange(fact) if router else (self._thread_of(fact), None)
        if attempt := known:
            thread.second_report(fact, attempt)
            attempt.reporters += (reporter_of(origin),)
        elif attempt := thread.exchange(fact):
            attempt.reporters = (reporter_of(origin),)
            self._link_retries(attempt)
        if router and attempt:
            router.note_attempt(origin, attempt)
        if fact.credentials:
            self._exposures = self._exposures or ExposureLedger()
            self._exposures.request(fact, thread.calls.invocations)
        if fact.chat:
            first = known.first if known else origin
            self._count_history(fact, first.span or first.id)

    def _end(self, fact: EndFact) -> None:
        role = fact.origin.node.role if fact.origin.node else None
        if role and role.kind == "agent":
            histories = self._all_histories(fact.origin)
            histories.run = histories.run or fact.origin
        if fact.error or (role and role.settles_calls):
            self._runs = self._runs or RunLedger()
            self._runs.end(fact, self._thread_of(fact))

    def _labelled(self, origin: Origin) -> Dimensions:
        return origin.dimensions.over(self._labels[-1]) if self._labels else origin.dimensions

    def _forget(self, subject: Subject) -> None:
        """Drop what was noted when the subject was last judged."""
        self._waits.end(subject)
        if isinstance(subject, _RESOLVED_BY_HISTORIES):
            thread = subject.thread
            thread.open_blocks.pop(subject, None)
            thread.resolved_blocks.pop(subject, None)

    def _link_retries(self, attempt: ModelAttempt) -> None:
        """A retry may be in another thread than the call that failed, or bear an earlier time."""
        for retry in self._early_retries.pop(attempt.label) or ():
            retry.retried = attempt
        if attempt.fact.route and (failed := attempt.fact.route.retry_of) is not None:
            attempt.retried = self._attempts.get(failed)
            if attempt.retried is None:
                self._early_retries.setdefault(failed, AppendOnly()).append(attempt)
        self._attempts[attempt.label] = attempt

    def _all_histories(self, origin: Origin) -> ConversationHistories:
        name = self._conversation
        return self._histories.get(name) or self._histories.setdefault(
            name, ConversationHistories(("conversation",), name, origin)
        )

    def _count_history(self, fact: ExchangeFact, call: str) -> None:
        """`call` names the first span or event to report the model call, of which another may have the messages."""
        histories = self._all_histories(fact.origin)
        if fact.sent and not histories.has_model_call:
            histories.has_model_call = True
        if fact.history is None or fact.has_gaps:
            if call not in histories.captured and (call not in histories.not_captured or fact.has_gaps):
                histories.not_captured[call] = fact
        else:
            histories.recorded = histories.recorded or fact.origin
            histories.captured[call] = None
            histories.not_captured.pop(call, None)
        histories.violated |= any(each.check == "history" for each in (fact.history.violations if fact.history else ()))

    def _fail(self, check: str, subject: Subject, error: Exception) -> Iterator[tuple[str, Finding | None]]:
        logger.error("The %s check failed on %r", check, subject.label, exc_info=error)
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
        origin, dimensions = outcome.origin, self._labelled(outcome.origin)
        entry = OWN_REASONS[outcome.verdict] if outcome.verdict else REASONS[check, outcome.reason]
        events: tuple[str, ...] = (origin.id,)
        for other in outcome.others:
            if other and other.id not in events:
                events += (other.id,)
        if origin.source:
            outcome.evidence["source"] = origin.source
        if subject.mending and entry.verdict == "blocked":
            note_mending(outcome, check, subject.mending, entry.action)
        if outcome.spent_on:
            spent = outcome.evidence["spent_on"] = {}
            for cause, tokens in outcome.spent_on:
                name = finding_id(self._conversation, *cause)
                spent[name] = spent.get(name, 0) + tokens
        # In two steps, since Python passes more than 14 keywords through a dictionary, which is slow.
        finding = replace(
            _BLANK,
            id=finding_id(self._conversation, check, key),
            check=check,
            subject=subject.label,
            verdict=entry.verdict,
            reason=outcome.reason,
            enforced=outcome.enforced,
            resolved=outcome.resolved,
            time=origin.time,
            agent=origin.agent,
            tool=subject.tool or None,
            message=outcome.message,
            action=outcome.action or (outcome.reason in LEFT_OUT and origin.remedy) or entry.action,
            events=events,
            evidence=outcome.evidence,
        )
        finding.conversation, finding.provider, finding.model = self._conversation, origin.provider, origin.model
        finding.caused_by = outcome.cause and finding_id(self._conversation, *outcome.cause)
        finding.release, finding.environment, finding.user, finding.labels = dimensions
        return finding


def _failed(what: str, error: Exception) -> str:
    return f"{what} could not be judged: {type(error).__name__}: {excerpt(str(error))}"
