"""When an alert starts firing, and when it resolves."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, replace
from typing import Any
from uuid import uuid4

from toolwitness.alerts.definition import Alert
from toolwitness.events.times import SECOND, Micros
from toolwitness.events.values import excerpt
from toolwitness.store.writes.alerts import Episode

CLEAR_FOR: Micros = 180 * SECOND  # so that a figure at the threshold does not flap
NOT_EVALUATED = "rules_not_evaluated"


def not_evaluated(cause: str) -> Alert:
    return Alert(
        rule=NOT_EVALUATED,
        title="The alert rules cannot be evaluated",
        labels={},
        summary=excerpt(cause, 500),
        action="Check the store. Until this resolves, no other alert can fire or resolve.",
        path="/",
    )


def advance(
    episodes: Iterable[Episode], alerts: Sequence[Alert], receivers: Collection[str], now: Micros
) -> list[Episode]:
    """The episodes after an evaluation that found these alerts."""
    found = {identity(alert): alert for alert in alerts}
    measured = all(alert.rule != NOT_EVALUATED for alert in alerts)
    after = [_next(each, found.get(identity(each)), measured, now) if each.firing else each for each in episodes]
    known = {identity(episode) for episode in after if episode.firing}
    after += [
        Episode(id=uuid4().hex, fired_at=now, told={}, **_wording(alert))
        for key, alert in found.items()
        if key not in known
    ]
    return [
        replace(each, told={**dict.fromkeys(receivers, "nothing"), **each.told}) if each.firing else each
        for each in after
    ]


def identity(alert: Alert | Episode) -> tuple[str, frozenset[tuple[str, str]]]:
    return alert.rule, frozenset(alert.labels.items())


def _next(episode: Episode, alert: Alert | None, measured: bool, now: Micros) -> Episode:
    if alert:
        return replace(episode, clear_since=None, **_wording(alert))
    if not measured:  # the rules did not run, so the alert cannot be called clear
        return replace(episode, clear_since=None)
    clear_since = episode.clear_since or now
    if episode.rule == NOT_EVALUATED or now - clear_since >= CLEAR_FOR:
        return replace(episode, resolved_at=max(now, episode.fired_at))
    return replace(episode, clear_since=clear_since)


def _wording(alert: Alert) -> dict[str, Any]:
    values = asdict(alert)
    return {name: values[name] for name in ("rule", "title", "labels", "summary", "action", "path")}
