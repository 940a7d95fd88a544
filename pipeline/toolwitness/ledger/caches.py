"""Finds requests in a row that pay to write the provider's cache, and can never read it."""

from typing import NamedTuple

from toolwitness.subjects.differences import changed_start
from toolwitness.subjects.threads import BrokenCache, ModelAttempt
from toolwitness.subjects.tracking import Table

BROKEN_AFTER = 3  # requests


class _ColdRun(NamedTuple):
    latest: tuple[ModelAttempt, ...]  # the last few
    broken: BrokenCache | None = None


class Caches:
    """A thread's. Each model has a cache of its own."""

    def __init__(self) -> None:
        self._runs = Table[str | None, _ColdRun]()

    def note(self, attempt: ModelAttempt) -> None:
        """For an accepted request."""
        fact, model = attempt.fact, attempt.first.model
        run = self._runs.pop(model)
        if fact.cold_start is None:
            return
        before = run.latest[-1] if run else None
        is_alive = before and fact.origin.time - before.first.time < fact.cold_start.lifetime
        if not (run and before and is_alive and changed_start(before.fact, fact)):
            self._runs[model] = _ColdRun((attempt,))
            return
        latest, broken, again = (*run.latest, attempt)[-BROKEN_AFTER:], run.broken, [attempt]
        if broken is None and len(latest) == BROKEN_AFTER:
            first, *again = latest
            key, origin = ("cache", first.label), fact.origin
            broken = BrokenCache(key, first.label, origin, before=before.fact, after=fact, latest=origin)
        if broken:
            for each in again:
                each.broken_cache, broken.latest = broken, each.first
                broken.requests, broken.tokens = broken.requests + 1, broken.tokens + (each.usage.written or 0)
        self._runs[model] = _ColdRun(latest, broken)
