"""One evaluation: run the rules, record what changed, and tell the receivers."""

import logging
import random
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import NamedTuple
from uuid import uuid4

from toolwitness.alerts import rules
from toolwitness.alerts.definition import Alert
from toolwitness.alerts.delivery import DeliveryError, Receiver, post
from toolwitness.alerts.episodes import advance, not_evaluated
from toolwitness.alerts.standby import Standby
from toolwitness.audit.auditor import wall_clock
from toolwitness.events.times import Micros
from toolwitness.store.engine.database import Database
from toolwitness.store.errors import StoreError
from toolwitness.store.writes.alerts import Episode, claim_turn, live_episodes, release_turn, save_episodes

logger = logging.getLogger(__name__)

PATIENCE_SECONDS = 10.0  # for another evaluator to finish
_DELIVERY_SECONDS = 20.0  # for each receiver; the rest waits for the next evaluation


class Evaluation(NamedTuple):
    firing: list[Episode]
    failures: list[str]  # of the rules, the store or a delivery


class Evaluator:
    def __init__(
        self,
        database: Callable[[], Database],
        receivers: Sequence[Receiver],
        standby: Standby,
        *,
        clock: Callable[[], Micros] = wall_clock,
        evaluate: Callable[[Database, Micros], Sequence[Alert]] = rules.evaluate,
    ) -> None:
        """`database` is asked at each evaluation, and raises StoreError while the store cannot be opened."""
        self._database = database
        self._receivers = receivers
        self._standby = standby
        self._clock = clock
        self._evaluate = evaluate

    def run(self) -> Evaluation:
        database, alerts, failure = self._run_rules()
        deadline = time.monotonic() + PATIENCE_SECONDS
        while (outcome := self._record_and_deliver(database, alerts, failure)) is None:
            if time.monotonic() >= deadline:
                busy = "Another evaluation of the alerts is still under way, so this one recorded and sent nothing."
                return Evaluation(advance([], alerts, (), self._clock()), [*filter(None, [failure]), busy])
            time.sleep(random.uniform(0.05, 0.5))  # jitter, so that two evaluators do not collide again
        return outcome

    def _run_rules(self) -> tuple[Database | None, Sequence[Alert], str | None]:
        database = None
        try:
            database = self._database()
            return database, self._evaluate(database, self._clock()), None
        except StoreError as error:
            return database, (), str(error)
        except Exception as error:
            logger.exception("A bug in toolwitness stopped the alert rules.")
            return database, (), f"A bug in toolwitness stopped the alert rules: {type(error).__name__}."

    def _record_and_deliver(
        self, database: Database | None, alerts: Sequence[Alert], failure: str | None
    ) -> Evaluation | None:
        """Record the alerts' changes and notify the receivers. Return None if another evaluator holds the lock."""
        with ExitStack() as turn:
            if not turn.enter_context(self._standby.turn()):
                return None
            now, stored = self._clock(), None
            try:
                if database:
                    if not (alerts or failure or self._standby.episodes or live_episodes(database, now)):
                        return Evaluation([], [])  # the usual case writes nothing
                    holder = uuid4().hex
                    turn.callback(_release, database, holder)
                    if not claim_turn(database, holder):
                        return None
                    stored = live_episodes(database, now, self._standby.unsaved)
            except StoreError as error:
                database, failure = None, failure or str(error)
            live = _LiveEpisodes(database, stored, self._standby, now)
            found = [not_evaluated(failure)] if failure else alerts
            live.record(advance(live.episodes, found, [receiver.name for receiver in self._receivers], now))
            undelivered = [_deliver(receiver, live, now) for receiver in self._receivers]
            failures = filter(None, [failure or live.failure, *undelivered])
            return Evaluation([episode for episode in live.episodes if episode.firing], list(failures))


class _LiveEpisodes:
    """The live episodes during one evaluation.

    Each change is saved to the standby copy, and to the store if it is up.
    """

    def __init__(
        self, database: Database | None, stored: Sequence[Episode] | None, standby: Standby, now: Micros
    ) -> None:
        self._database = database
        self._standby = standby
        self._now = now
        self._unsaved = set(standby.unsaved)
        self.failure: str | None = None
        known = standby.episodes
        if stored is not None:
            known = [*stored, *(episode for episode in known if episode.id in self._unsaved)]
        newest = {episode.id: episode for episode in sorted(known, key=lambda episode: episode.version)}
        self._episodes = {episode.id: newest[episode.id] for episode in known}

    @property
    def episodes(self) -> list[Episode]:
        return sorted(self._episodes.values(), key=lambda episode: episode.fired_at)

    def record(self, episodes: Iterable[Episode]) -> None:
        for episode in episodes:
            if episode != self._episodes.get(episode.id):
                self._episodes[episode.id] = replace(episode, version=max(episode.version + 1, self._now))
                self._unsaved.add(episode.id)
        if self._database:
            try:
                save_episodes(self._database, [each for each in self.episodes if each.id in self._unsaved])
                self._unsaved.clear()
            except StoreError as error:
                self._database, self.failure = None, str(error)
        worth_keeping = (each for each in self.episodes if each.is_live(self._now) or each.id in self._unsaved)
        self._standby.keep(worth_keeping, self._unsaved)


def _deliver(receiver: Receiver, live: _LiveEpisodes, now: Micros) -> str | None:
    """Send a receiver its messages. Stop at the first failure, to keep their order, and return its description."""
    deadline = time.monotonic() + _DELIVERY_SECONDS
    try:
        for message in receiver.messages(live.episodes, now):
            if time.monotonic() >= deadline:
                raise DeliveryError(f"it took over {_DELIVERY_SECONDS:g} seconds to accept the earlier messages")
            if message.body is not None:
                post(receiver.url, message.body)
            states = {change.episode.id: change.state for change in message.changes}
            live.record(
                replace(episode, told={**episode.told, receiver.name: states[episode.id]})
                for episode in live.episodes
                if episode.id in states
            )
    except DeliveryError as error:
        return f"Alerts were not delivered to the {receiver.name}: {error}. The next evaluation tries again."
    return None


def _release(database: Database, holder: str) -> None:
    with suppress(StoreError):  # the lock expires by itself
        release_turn(database, holder)
