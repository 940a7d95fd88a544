"""The auditor's reads and writes."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import orjson
from msgspec.structs import replace

from toolwitness.audit.erasure import Erasure
from toolwitness.audit.store import Intent, Move, Progress, Revision, StoredRepair
from toolwitness.audit.traces import TraceEntry
from toolwitness.events.record import Record
from toolwitness.events.times import Micros
from toolwitness.findings.policy import Policy
from toolwitness.history.pieces import Piece
from toolwitness.history.transcript.texts import MessageText
from toolwitness.store.engine.database import Database, Insert, insert_rows
from toolwitness.store.engine.native import Column, encode
from toolwitness.store.errors import StoreError
from toolwitness.store.reads.originals import StoredOriginal, select_originals
from toolwitness.store.schema import rows
from toolwitness.store.writes import erasures, prices, tombstones

_PROGRESS = f"SELECT {', '.join(Progress._fields)} FROM stored_conversations FINAL"
# An erasure comes as a progress with no policy. The names are sent once, since parsing them is most of the cost.
_LOOK_UP = f"""
    WITH %(names)s AS names
    {_PROGRESS} WHERE conversation IN names
    UNION ALL
    SELECT names[indexOf(arrayMap(name -> SHA256(name), names), name_digest)], '', epoch, 0, true, 0, NULL, 0, 0
    FROM stored_erasures WHERE name_digest IN arrayMap(name -> SHA256(name), names)"""
_ENTRIES = f"SELECT {', '.join(TraceEntry._fields)} FROM stored_traces FINAL"
_WITH_UNNAMED = "(SELECT trace FROM stored_traces WHERE trace IN %(traces)s AND NOT named)"


class ClickHouseAuditStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._priced: set[prices.Model] = set()

    def exclusive(self) -> AbstractContextManager[object]:
        return self._database.exclusive()

    def policy(self, policy_id: str) -> Policy:
        found = list(self._database.rows("SELECT settings FROM policies WHERE id = %(id)s", {"id": policy_id}))
        if not found:
            raise StoreError(f"The store {self._database.name} lacks the policy {policy_id} that it refers to.")
        return Policy.from_json(found[0][0])

    def progress_rows(self, conversations: Collection[str]) -> Iterator[Progress]:
        query = f"{_PROGRESS} WHERE conversation IN %(names)s"
        return map(Progress._make, self._database.rows(query, {"names": list(conversations)}))

    def look_up(self, conversations: Collection[str]) -> tuple[dict[str, Progress], dict[str, int]]:
        progress_rows: dict[str, Progress] = {}
        erased: dict[str, int] = {}
        for row in map(Progress._make, self._database.rows(_LOOK_UP, {"names": list(conversations)})):
            if row.policy:
                progress_rows[row.conversation] = row
            else:
                erased[row.conversation] = max(row.epoch, erased.get(row.conversation, 0))
        return progress_rows, erased

    def erasures(self, conversations: Collection[str]) -> dict[str, Erasure]:
        return erasures.erasures_of(self._database, conversations)

    def purge(self, conversations: Collection[str]) -> None:
        erasures.purge(self._database, conversations)

    def purge_dropped(self) -> None:
        erasures.purge_dropped(self._database)

    def unfinished(self) -> Iterator[Progress]:
        return map(Progress._make, self._database.rows(f"{_PROGRESS} WHERE deadline IS NOT NULL OR NOT judged"))

    def sizes(self, conversations: Collection[str]) -> dict[str, int]:
        query = "SELECT conversation, sum(size) FROM stored_events WHERE conversation IN %(names)s GROUP BY ALL"
        return dict(self._rows_of(conversations, query))

    def records(self, conversations: Collection[str]) -> Iterator[Record]:
        originals = select_originals(
            self._holding(conversations), "conversation IN %(names)s", {"names": list(conversations)}
        )
        return map(StoredOriginal.record, originals)

    def piece_keys(self, conversations: Collection[str]) -> Iterator[tuple[str, list[bytes]]]:
        query = "SELECT conversation, groupArray(key) FROM stored_pieces WHERE conversation IN %(names)s GROUP BY ALL"
        return self._rows_of(conversations, query)

    def revisions(self, conversations: Collection[str], hours: Collection[int]) -> Iterator[Revision]:
        if not hours:
            return iter(())
        query = f"""
            SELECT {rows.SELECT_REVISION} FROM stored_findings FINAL
            WHERE toStartOfHour(time) IN %(hours)s AND conversation IN %(names)s AND NOT withdrawn"""
        parameters = {"names": list(conversations), "hours": [hour * 3600 for hour in hours]}
        return map(rows.decode_revision, self._holding(conversations).rows(query, parameters))

    def withdrawals(self, conversations: Collection[str]) -> Iterator[Revision]:
        query = f"""
            SELECT {rows.SELECT_REVISION} FROM stored_findings FINAL WHERE conversation IN %(names)s AND withdrawn"""
        return (replace(rows.decode_revision(row), withdrawn=True) for row in self._rows_of(conversations, query))

    def trace_entries(self, traces: Collection[str], *, only_with_unnamed: bool = False) -> list[TraceEntry]:
        query = f"{_ENTRIES} WHERE trace IN {_WITH_UNNAMED if only_with_unnamed else '%(traces)s'}"
        return list(map(TraceEntry._make, self._database.rows(query, {"traces": list(traces)})))

    def unnamed_entries(self, conversations: Collection[str]) -> list[TraceEntry]:
        chosen = "conversation IN %(names)s AND NOT named"
        query = f"{_ENTRIES} WHERE trace IN (SELECT trace FROM stored_traces WHERE {chosen}) AND {chosen}"
        return list(map(TraceEntry._make, self._rows_of(conversations, query)))

    def misfiled(self) -> list[str]:
        query = """
            SELECT DISTINCT conversation FROM stored_traces FINAL
            WHERE trace IN (SELECT trace FROM stored_traces WHERE state = 'leaving') AND state = 'leaving'"""
        return [name for (name,) in self._database.rows(query)]

    def sweep(self, conversations: Collection[str]) -> None:
        tombstones.sweep(self._database, conversations)

    def overdue_intents(self, now: Micros) -> list[Intent]:
        query = f"SELECT {', '.join(Intent._fields)} FROM stored_intents FINAL WHERE due <= %(now)s"
        return list(map(Intent._make, self._database.rows(f"{query} AND notEmpty(conversations)", {"now": now})))

    def conversations_of(self, intents: Sequence[Intent]) -> list[str]:
        query = """
            SELECT DISTINCT conversation FROM stored_conversations WHERE CRC32(conversation) IN
                (SELECT arrayJoin(conversations) FROM stored_intents FINAL WHERE writer IN %(writers)s)"""
        return [name for (name,) in self._database.rows(query, {"writers": [each.writer for each in intents]})]

    def write_intents(self, intents: Sequence[Intent]) -> None:
        insert_rows(self._database, "stored_intents", [intent._asdict() for intent in intents])

    def write_trace_entries(self, entries: Sequence[TraceEntry]) -> None:
        self._insert("stored_traces", rows.TRACE_COLUMNS, entries)

    def note_moves(self, moves: Sequence[Move]) -> None:
        self._insert("stored_moves", rows.MOVE_COLUMNS, moves)

    def write_moves(self, moves: Sequence[Move]) -> None:
        records = [move.record for move in moves]
        query = "SELECT digest FROM repairs WHERE conversation IN %(names)s"
        repaired = set(self._rows_of({record.conversation for record in records}, query))
        self.note_moves(moves)
        self._insert(
            "stored_repairs",
            rows.REPAIR_TOMBSTONE_COLUMNS,
            [each for each in records if (each.digest.hex(),) in repaired],
        )
        self._insert("stored_events", rows.EVENT_TOMBSTONE_COLUMNS, records)

    def write_remaining_messages(self, messages: Mapping[str, Sequence[MessageText]], emptied: Collection[str]) -> None:
        query = """
            SELECT conversation, hex(key), toUnixTimestamp64Micro(time) FROM current_messages
            WHERE conversation IN %(names)s"""
        stored: dict[str, dict[bytes, int]] = {name: {} for name in messages}
        for name, key, time in self._rows_of(messages, query):
            stored[name][bytes.fromhex(key)] = time
        hidden, rewritten = [], []
        for name, remaining in messages.items():
            earliest = {each.key: each.time for each in sorted(remaining, key=lambda each: -each.time)}
            if name in emptied:
                hidden += [(name, key) for key in stored[name]]
            elif earliest != stored[name]:
                rewritten.append(name)
        self._insert("stored_messages", rows.MESSAGE_TOMBSTONE_COLUMNS, hidden)
        # A tombstone would also hide the same text in an event that is yet to come.
        if outdated := [name for name in rewritten if stored[name]]:
            tombstones.delete(self._database, "stored_messages", outdated)
        self.write_messages([each for name in rewritten for each in messages[name]])

    def write_policy(self, policy: Policy) -> None:
        self._insert("stored_policies", rows.POLICY_COLUMNS, [policy])

    def write_progress(self, progress_rows: Sequence[Progress]) -> None:
        data = orjson.dumps([tuple(progress) for progress in progress_rows])[1:-1] + b"\n"
        self._send(Insert("stored_conversations", Progress._fields, data, "JSONCompactEachRow"))

    def write_repairs(self, repairs: Sequence[StoredRepair]) -> None:
        self._insert("stored_repairs", rows.REPAIR_COLUMNS, repairs)

    def write_messages(self, messages: Sequence[MessageText]) -> None:
        self._insert("stored_messages", rows.MESSAGE_COLUMNS, messages)

    def write_pieces(self, pieces: Sequence[Piece]) -> None:
        self._insert("stored_pieces", rows.PIECE_COLUMNS, pieces)

    def write_records(self, records: Sequence[Record]) -> None:
        self._insert("stored_events", rows.RECORD_COLUMNS, records)

    def write_revisions(self, revisions: Sequence[Revision]) -> None:
        calls = (each.finding for each in revisions if each.finding.check == "response")
        models = {(call.provider or "", call.model) for call in calls if call.model} - self._priced
        if models and len(self._priced) < prices.MOST_MODELS:
            for insert in prices.listed_prices(self._holding(()), models):
                self._database.insert(*insert)
            self._priced |= models
        self._insert("stored_findings", rows.REVISION_COLUMNS, revisions)

    def _rows_of(self, conversations: Collection[str], query: str) -> Iterator[tuple[Any, ...]]:
        return self._holding(conversations).rows(query, {"names": list(conversations)})

    def _holding(self, conversations: Collection[str]) -> Database:
        """Where all of these conversations' rows can be read."""
        return self._database

    def _insert(self, table: str, columns: Mapping[str, Column], values: Sequence[Any]) -> None:
        if values:
            self._send(Insert(table, tuple(columns), encode(columns, values), "Native"))

    def _send(self, insert: Insert) -> None:
        self._database.insert(*insert)
