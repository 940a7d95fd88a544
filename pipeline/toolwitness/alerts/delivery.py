"""Works out which state changes a receiver has not been sent, and delivers them in order."""

import asyncio
from collections import Counter
from collections.abc import Iterator, Sequence
from http import HTTPStatus
from typing import NamedTuple, Protocol

import aiohttp

from toolwitness.alerts.definition import MOST_NAMED, ROUTING
from toolwitness.events.times import Micros
from toolwitness.events.values import shortened
from toolwitness.proxies import exempt_if_local
from toolwitness.store.writes.alerts import Episode, Told

TIMEOUT_SECONDS = 5.0
_RETRY_AFTER_SECONDS = 0.5
FLOOD = 5  # more alerts than this at once are folded
IN_FULL = 2  # of those
_LONGEST_LINK = 1500


class DeliveryError(Exception):
    """Its message never holds the receiver's URL, which may be a secret."""


class StateChange(NamedTuple):
    episode: Episode
    state: Told

    @property
    def time(self) -> Micros:
        return (self.state == "resolved" and self.episode.resolved_at) or self.episode.fired_at


class Notification(NamedTuple):
    body: object  # None for changes that this receiver has no use for
    changes: Sequence[StateChange]


class Receiver(Protocol):
    name: str
    url: str

    def messages(self, episodes: Sequence[Episode], now: Micros) -> Iterator[Notification]:
        """What to send now, in order."""


def pending_changes(episodes: Sequence[Episode], receiver: str) -> list[StateChange]:
    """Return the state changes that the receiver has not been sent, oldest first."""
    changes = []
    for episode in episodes:
        told = episode.told.get(receiver)
        if told == "nothing":
            changes.append(StateChange(episode, "firing"))
        if told in ("nothing", "firing") and episode.resolved_at is not None:
            changes.append(StateChange(episode, "resolved"))
    return sorted(changes, key=lambda change: change.time)


def link(site: str, episode: Episode) -> str:
    """Return the link to an episode's findings, or to the overview if a label makes that link too long."""
    return f"{site}/{episode.path.lstrip('/') if len(episode.path) <= _LONGEST_LINK else ''}"


def shown_labels(episode: Episode) -> dict[str, str]:
    """The labels for a person to read. The summary says the others in words."""
    return {name: value for name, value in episode.labels.items() if value and name in ("tool", *ROUTING)}


def folded(episodes: Sequence[Episode]) -> list[tuple[str, int, str]]:
    """For a flood, a line for each title: how many alerts have it, and whose they are."""
    lines = []
    for title, count in Counter(each.title for each in episodes).most_common():
        agents = list(
            dict.fromkeys(filter(None, (each.labels.get("agent") for each in episodes if each.title == title)))
        )
        more = f" and {len(agents) - MOST_NAMED:,} more" * (len(agents) > MOST_NAMED)
        lines.append((title, count, ", ".join(shortened(agent, 40) for agent in agents[:MOST_NAMED]) + more))
    return lines


def post(url: str, body: object) -> None:
    """Return once the receiver has accepted it, or raise DeliveryError."""
    try:
        status = asyncio.run(_post(url, body))
    except TimeoutError:
        raise DeliveryError(f"it did not answer within {TIMEOUT_SECONDS:g} seconds") from None
    except (aiohttp.ClientError, OSError, ValueError) as error:
        raise DeliveryError(f"it could not be reached ({type(error).__name__})") from None
    if status // 100 != 2:
        raise DeliveryError(f"it answered HTTP {status}{', and redirects are not followed' * (status // 100 == 3)}")


async def _post(url: str, body: object) -> int:
    exempt_if_local(url)
    # With `trust_env`, aiohttp follows HTTPS_PROXY, HTTP_PROXY and NO_PROXY.
    async with asyncio.timeout(TIMEOUT_SECONDS), aiohttp.ClientSession(trust_env=True) as session:

        async def attempt() -> int:
            async with session.post(url, json=body, allow_redirects=False) as response:
                return response.status

        status = await attempt()
        if status < HTTPStatus.INTERNAL_SERVER_ERROR and status != HTTPStatus.TOO_MANY_REQUESTS:
            return status
        await asyncio.sleep(_RETRY_AFTER_SECONDS)
        return await attempt()
