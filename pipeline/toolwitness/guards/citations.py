"""The gate that a draft's citations pass before it is published."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import Future, wait
from contextvars import copy_context
from dataclasses import dataclass
from threading import Thread
from typing import Any, Literal

from toolwitness.checks import citation as rules
from toolwitness.events.models import CitationCheck
from toolwitness.events.quotes import is_quoted_from
from toolwitness.findings.policy import Policy
from toolwitness.guards.problems import UNRECORDED, Problem, problem
from toolwitness.recorder import Recorder
from toolwitness.subjects.claims import CitationClaim

Decision = Literal["publish", "hold", "stop"]

_AT_ONCE = 8
_LONGEST_RECORDED_SOURCE = 100_000
_RECORDED_AS: dict[Decision, Literal["published", "held", "stopped"]] = {
    "publish": "published",
    "hold": "held",
    "stop": "stopped",
}


@dataclass(frozen=True, slots=True)
class Citation:
    text: str
    quote: str | None = None


@dataclass(frozen=True, slots=True)
class Gated:
    decision: Decision
    problems: tuple[Problem, ...]


def gate_citations(
    draft: str,
    citations: Iterable[Citation | str],
    look_up: Callable[[str], str | None],
    *,
    timeout: float = 10.0,
    recorder: Recorder | None = None,
) -> Gated:
    """Look up a draft's citations, and decide whether to publish, hold or stop it.

    `draft` names the draft. `look_up` gets a citation's text, and returns its source's text or None.
    """
    if inspect.iscoroutinefunction(look_up):
        raise TypeError("The look-up is asynchronous; use agate_citations.")
    gate = _Gate(draft, citations, timeout)
    for batch in gate.batches():
        futures = {text: _in_thread(look_up, text) for text in batch}
        wait(futures.values(), timeout)
        gate.found |= {text: future.result() for text, future in futures.items() if future.done()}
    return gate.decide(recorder)


async def agate_citations(
    draft: str,
    citations: Iterable[Citation | str],
    look_up: Callable[[str], Awaitable[str | None] | str | None],
    *,
    timeout: float = 10.0,
    recorder: Recorder | None = None,
) -> Gated:
    """As `gate_citations`, with a look-up that may be asynchronous."""
    gate = _Gate(draft, citations, timeout)

    async def find(text: str) -> object:
        try:
            asynchronous = inspect.iscoroutinefunction(look_up)
            found = look_up(text) if asynchronous else await asyncio.wrap_future(_in_thread(look_up, text))
            return await found if inspect.isawaitable(found) else found
        except (Exception, asyncio.CancelledError) as error:
            return error

    for batch in gate.batches():
        tasks = {text: asyncio.create_task(find(text)) for text in batch}
        try:
            # Not wait_for, which waits for a look-up that is slow to be cancelled.
            await asyncio.wait(tasks.values(), timeout=timeout)
            gate.found |= {text: task.result() for text, task in tasks.items() if task.done()}
        finally:
            for task in tasks.values():
                task.cancel()
    return gate.decide(recorder)


def _in_thread(look_up: Callable[[str], object], text: str) -> Future[object]:
    """Run a look-up in a daemon thread. The future holds what it returns or raises.

    An executor would not do: its threads are joined at exit, so a hung look-up would keep the process alive.
    """
    future: Future[object] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(look_up(text))
        except BaseException as error:
            future.set_result(error)

    Thread(target=copy_context().run, args=(run,), name="toolwitness-look-up", daemon=True).start()
    return future


class _Gate:
    def __init__(self, draft: str, citations: Iterable[Citation | str], timeout: float) -> None:
        if isinstance(citations, str):
            raise TypeError("Give the citations as a list, not as one text.")
        if not timeout > 0:
            raise ValueError(f"The timeout is {timeout}; give a number of seconds above 0.")
        self._draft, self._timeout = draft, timeout
        self._citations = list(dict.fromkeys(Citation(each) if isinstance(each, str) else each for each in citations))
        self.found: dict[str, object] = {}  # what each look-up that ended in time returned or raised

    def batches(self) -> list[list[str]]:
        texts = list(dict.fromkeys(citation.text for citation in self._citations))
        return [texts[start : start + _AT_ONCE] for start in range(0, len(texts), _AT_ONCE)]

    def decide(self, recorder: Recorder | None) -> Gated:
        checks = [self._check(citation) for citation in self._citations]
        problems = tuple(_problem(check) for check in checks if check["outcome"] != "verified")
        blocked = any(each.verdict == "blocked" for each in problems)
        decision: Decision = "stop" if blocked else "hold" if problems else "publish"
        if recorder:
            # A citation's latest check counts, so a good quote must not come after a bad one from the same source.
            for check in sorted(checks, key=lambda c: (c["outcome"] != "verified", c["outcome"] != "unreachable")):
                recorder.citation_check(**check)
            cited = list(dict.fromkeys(citation.text for citation in self._citations))
            recorder.draft_decision(self._draft, _RECORDED_AS[decision], citations=cited)
        return Gated(decision, problems)

    def _check(self, citation: Citation) -> dict[str, Any]:
        """The fields of its `citation.check` event."""
        fields = {"citation": citation.text, "draft": self._draft, "quote": citation.quote}
        found = self.found.get(citation.text, TimeoutError(f"no answer in {self._timeout:g} s"))
        if found is None:
            return fields | {"outcome": "not_found"}
        if isinstance(found, str):
            quoted = not citation.quote or is_quoted_from(citation.quote, found)
            source = found if citation.quote and len(found) <= _LONGEST_RECORDED_SOURCE else None
            return fields | {"outcome": "verified" if quoted else "mismatch", "source_text": source}
        if not isinstance(found, BaseException):
            found = TypeError(f"the look-up returned a {type(found).__name__}, not the source's text or None")
        return fields | {"outcome": "unreachable", "error": f"{type(found).__name__}: {found}"}


def _problem(check: dict[str, Any]) -> Problem:
    fact, text = rules.take(CitationCheck.model_construct(**check), UNRECORDED), check["citation"]
    outcome = rules.judge(CitationClaim((), text, UNRECORDED, fact=fact), Policy())
    return problem("citation", outcome.reason, text, outcome.message)
