"""Reading originals back. Unlike the `events` view, this fetches each piece once, however many originals share it."""

import re
from binascii import a2b_hex
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from toolwitness.events.record import Record
from toolwitness.events.times import Micros
from toolwitness.history.splitting import KEY_BYTES
from toolwitness.readers.records import revive
from toolwitness.store.database import Database, Parameters

_COLUMNS = """conversation, id, digest, type, form, source, toUnixTimestamp64Micro(time),
    toUnixTimestamp64Micro(received_at)"""
_KEY = re.compile(rb".{%d}" % KEY_BYTES, re.DOTALL)


class StoredOriginal(NamedTuple):
    conversation: str
    id: str
    digest: bytes
    type: str
    form: str
    source: str
    time: Micros
    received: Micros
    original: bytes
    pieces: bytes

    def record(self) -> Record:
        record = revive(
            self.original,
            form=self.form,
            conversation=self.conversation,
            id=self.id,
            time=self.time,
            source=self.source,
            digest=self.digest,
        )
        record.received, record.pieces = self.received, self.pieces
        return record


def select_originals(database: Database, condition: str, parameters: Parameters) -> Iterator[StoredOriginal]:
    """The rows of `stored_events` that meet the condition. One conversation's pieces are in memory at a time."""
    chosen = f"FROM stored_events FINAL WHERE NOT moved AND {condition}"
    in_pieces: set[bytes] = set()
    for *head, original, has_pieces in database.rows(
        f"SELECT {_COLUMNS}, original, notEmpty(pieces) {chosen}", parameters, binary=True
    ):
        if has_pieces:
            in_pieces.add(head[0])
        else:
            yield _decoded(head, original, b"")
    if not in_pieces:
        return
    # In the order of time, in which each history is most like the one before it. The pieces are asked for second:
    # they are written before their events, so none can be missing.
    as_hex = "arrayStringConcat(arrayMap(key -> hex(key), pieces))"  # as text, a key would lose its trailing zeros
    events = f"SELECT {_COLUMNS}, {as_hex} {chosen} AND notEmpty(pieces) ORDER BY conversation, time"
    pieces = _pieces_by_conversation(database, chosen, parameters)
    name, texts = b"", _Texts()
    for *head, digits in database.rows(events, parameters, binary=True):
        keys = a2b_hex(digits)
        while name < head[0]:
            name, texts = next(pieces, (head[0], _Texts()))
        yield _decoded(head, b"".join(map(texts.__getitem__, _KEY.findall(keys))), keys)


class _Texts(dict[bytes, bytes]):
    def __missing__(self, key: bytes) -> bytes:
        return b""  # it is being erased, or the store is damaged, which `verify` reports


def _pieces_by_conversation(database: Database, chosen: str, parameters: Parameters) -> Iterator[tuple[bytes, _Texts]]:
    sql = f"""
        SELECT conversation, key, text FROM stored_pieces
        WHERE (conversation, key) IN (SELECT DISTINCT conversation, arrayJoin(pieces) {chosen})
        ORDER BY conversation"""
    for name, rows in groupby(database.rows(sql, parameters, binary=True), itemgetter(0)):
        yield name, _Texts(row[1:] for row in rows)


def _decoded(head: list[Any], original: bytes, pieces: bytes) -> StoredOriginal:
    conversation, name, digest, kind, form, source, time, received = head
    return StoredOriginal(
        conversation=conversation.decode(),
        id=name.decode(),
        digest=digest,
        type=kind.decode(),
        form=form.decode(),
        source=source.decode(),
        time=time,
        received=received,
        original=original,
        pieces=pieces,
    )
