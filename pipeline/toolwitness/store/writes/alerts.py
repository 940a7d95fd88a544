"""Alerts that have fired, what each receiver has been told of them, and whose turn it is to change either."""

from collections.abc import Collection, Mapping
from dataclasses import astuple, dataclass, fields
from typing import Literal, TypeAlias

import orjson

from toolwitness.events.times import HOUR, Micros
from toolwitness.store.engine.database import Database

Told: TypeAlias = Literal["nothing", "firing", "resolved"]

RETRY_FOR: Micros = 7 * 24 * HOUR  # after it resolved; a dead receiver's backlog must not grow for ever
TURN_SECONDS = 120  # longer than all deliveries can take; a killed evaluator holds up the others for this long


@dataclass(frozen=True)
class Episode:
    """One alert, from firing to resolving."""

    id: str
    rule: str
    title: str
    labels: Mapping[str, str]
    summary: str
    action: str
    path: str
    fired_at: Micros
    told: Mapping[str, Told]  # by receiver; one that was not configured while it fired is owed nothing
    clear_since: Micros | None = None
    resolved_at: Micros | None = None
    version: int = 0

    @property
    def firing(self) -> bool:
        return self.resolved_at is None

    def is_live(self, now: Micros) -> bool:
        owed = any(told != "resolved" for told in self.told.values())
        return self.resolved_at is None or (owed and self.resolved_at > now - RETRY_FOR)


_COLUMNS = tuple(field.name for field in fields(Episode))


def firing_episodes(database: Database) -> list[Episode]:
    return _select(database, "resolved_at IS NULL")


def live_episodes(database: Database, now: Micros, also: Collection[str] = ()) -> list[Episode]:
    """Those that fire or are owed to a receiver, and those with the ids in `also`."""
    condition = """resolved_at IS NULL OR has(%(ids)s, id)
        OR (resolved_at > %(since)s AND arrayExists(told -> told != 'resolved', mapValues(told)))"""
    return _select(database, condition, since=now - RETRY_FOR, ids=list(also))


def save_episodes(database: Database, episodes: Collection[Episode]) -> None:
    if episodes:
        rows = orjson.dumps([astuple(episode) for episode in episodes])[1:-1]
        database.insert("stored_alerts", _COLUMNS, rows, "JSONCompactEachRow")


def claim_turn(database: Database, holder: str) -> bool:
    """ClickHouse has no locks. Each writes its claim and then looks, so of two at once at least one sees the other."""
    database.insert("alert_turns", ("holder", "released"), orjson.dumps([holder, 0]), "JSONCompactEachRow")
    query = """SELECT count() FROM alert_turns FINAL
        WHERE holder != %(holder)s AND NOT released AND claimed_at > now() - %(seconds)s"""
    [(rivals,)] = database.rows(query, {"holder": holder, "seconds": TURN_SECONDS})
    return not rivals


def release_turn(database: Database, holder: str) -> None:
    database.insert("alert_turns", ("holder", "released"), orjson.dumps([holder, 1]), "JSONCompactEachRow")


def _select(database: Database, condition: str, **parameters: object) -> list[Episode]:
    query = f"SELECT {', '.join(_COLUMNS)} FROM stored_alerts FINAL WHERE {condition} ORDER BY fired_at, rule, id"
    return [Episode(*row) for row in database.rows(query, parameters)]
