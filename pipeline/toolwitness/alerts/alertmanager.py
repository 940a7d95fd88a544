"""Messages for Alertmanager's v2 API."""

from collections.abc import Iterator, Mapping, Sequence
from hashlib import sha256

from toolwitness.alerts.delivery import Notification, StateChange, link, pending_changes
from toolwitness.alerts.episodes import identity
from toolwitness.events.times import HOUR, Micros, to_rfc3339
from toolwitness.events.values import excerpt
from toolwitness.store.writes.alerts import Episode

# Alertmanager resolves an alert that is not sent again within this time. It allows for an hourly `alerts` command.
VALID_FOR: Micros = 3 * HOUR
_TEST_FOR: Micros = HOUR // 12  # longer than Alertmanager usually waits before it notifies
_MOST_PER_REQUEST = 500
_LONGEST_LABEL = 200


class Alertmanager:
    name = "alertmanager"

    def __init__(self, url: str, site: str, labels: Mapping[str, str] = {}) -> None:
        """`labels` go on every alert."""
        self._labels = {"service": "toolwitness", **labels}
        self.url = f"{url.rstrip('/')}/api/v2/alerts"
        self._site = site

    def messages(self, episodes: Sequence[Episode], now: Micros) -> Iterator[Notification]:
        refreshed = [
            StateChange(each, "firing") for each in episodes if each.firing and each.told[self.name] == "firing"
        ]
        # A request holds one state of each alert, since Alertmanager would merge two.
        batch: dict[object, StateChange] = {}
        for change in [*pending_changes(episodes, self.name), *refreshed]:
            if identity(change.episode) in batch or len(batch) == _MOST_PER_REQUEST:
                yield self._message(list(batch.values()), now)
                batch = {}
            batch[identity(change.episode)] = change
        if batch:
            yield self._message(list(batch.values()), now)

    def _message(self, changes: Sequence[StateChange], now: Micros) -> Notification:
        return Notification([self._alert(change, now) for change in changes], changes)

    def _alert(self, change: StateChange, now: Micros) -> dict[str, object]:
        episode = change.episode
        labels = {name: _label(value) for name, value in episode.labels.items()}
        ends = episode.resolved_at if change.state == "resolved" else None
        ends = now + _TEST_FOR if episode.rule == "test" else ends
        return {
            "labels": labels | {"alertname": episode.rule} | self._labels,
            "annotations": {
                "summary": episode.title,
                "description": excerpt(episode.summary, 1000),
                "action": episode.action,
            },
            "startsAt": to_rfc3339(episode.fired_at),
            "endsAt": to_rfc3339(ends or now + VALID_FOR),
            "generatorURL": link(self._site, episode),
        }


def _label(value: str) -> str:
    """Shorten a long label. Labels identify an alert, so a digest keeps two shortened ones distinct."""
    if len(value) <= _LONGEST_LABEL:
        return value
    return f"{excerpt(value, _LONGEST_LABEL)} {sha256(value.encode()).hexdigest()[:12]}"
