"""The auditor's reads and writes."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager

import orjson

from toolwitness.audit.log import Revision, Standing, StoredRepair
from toolwitness.checks.policy import Policy
from toolwitness.events.record import Record
from toolwitness.store import rows
from toolwitness.store.database import Database
from toolwitness.store.errors import StoreError
from toolwitness.store.repairs import write_repairs

_STANDINGS = f"SELECT {', '.join(Standing._fields)} FROM stored_conversations FINAL"


class StoredLog:
    def __init__(self, database: Database) -> None:
        self._database = database

    def exclusive(self) -> AbstractContextManager[object]:
        return self._database.exclusive()

    def policy(self, policy_id: str) -> Policy:
        found = list(self._database.rows("SELECT settings FROM policies WHERE id = %(id)s", {"id": policy_id}))
        if not found:
            raise StoreError(f"The store {self._database.name} lacks the policy {policy_id} that it refers to.")
        return Policy.from_json(found[0][0])

    def standings(self, conversations: Collection[str]) -> Iterator[Standing]:
        query = f"{_STANDINGS} WHERE conversation IN %(names)s"
        return map(Standing._make, self._database.rows(query, {"names": list(conversations)}))

    def unfinished(self) -> Iterator[Standing]:
        return map(Standing._make, self._database.rows(f"{_STANDINGS} WHERE deadline IS NOT NULL OR NOT judged"))

    def records(self, conversations: Collection[str]) -> Iterator[Record]:
        query = f"SELECT {rows.SELECT_RECORD} FROM stored_events FINAL WHERE conversation IN %(names)s"
        return map(rows.decode_record, self._database.rows(query, {"names": list(conversations)}, binary=True))

    def revisions(self, conversations: Collection[str], hours: Collection[int]) -> Iterator[Revision]:
        if not hours:
            return iter(())
        query = f"""
            SELECT {rows.SELECT_REVISION} FROM stored_findings FINAL
            WHERE toStartOfHour(time) IN %(hours)s AND conversation IN %(names)s AND NOT withdrawn"""
        parameters = {"names": list(conversations), "hours": [hour * 3600 for hour in hours]}
        return map(rows.decode_revision, self._database.rows(query, parameters))

    def write_policy(self, policy: Policy) -> None:
        row = orjson.dumps([policy.id, policy.to_json()])
        self._database.insert("stored_policies", ("id", "settings"), row, "JSONCompactEachRow")

    def write_standings(self, standings: Sequence[Standing]) -> None:
        data = orjson.dumps([tuple(standing) for standing in standings])[1:-1]
        self._database.insert("stored_conversations", Standing._fields, data, "JSONCompactEachRow")

    def write_repairs(self, repairs: Sequence[StoredRepair]) -> None:
        write_repairs(self._database, repairs)

    def write_records(self, records: Sequence[Record]) -> None:
        if records:
            self._database.insert("stored_events", rows.RECORD_COLUMNS, rows.encode_records(records), "RowBinary")

    def write_revisions(self, revisions: Sequence[Revision]) -> None:
        if revisions:
            data = rows.encode_revisions(revisions)
            self._database.insert("stored_findings", rows.REVISION_COLUMNS, data, "JSONCompactEachRow")
