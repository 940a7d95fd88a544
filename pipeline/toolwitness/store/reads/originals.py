"""Reading originals back, one at a time, in memory that the length of their conversation does not decide.

Each original of a long run lists all the keys of its history, so the lists grow with the square of the steps. They are
kept as blocks of keys, which they share. The pieces are fetched for as many originals at a time as the budget allows.
"""

import re
from binascii import a2b_hex
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby, pairwise
from tempfile import SpooledTemporaryFile
from typing import IO, Any, NamedTuple, TypeAlias

from msgspec import msgpack

from toolwitness.events.record import Record
from toolwitness.events.times import Micros
from toolwitness.history.pieces import KEY_BYTES
from toolwitness.memory import MIB, budget
from toolwitness.readers.records import revive
from toolwitness.store.engine.database import Database, Parameters
from toolwitness.store.errors import StoreUnavailable

# As text, a key would lose its trailing zeros.
_EVENTS = """
    SELECT conversation, id, digest, type, form, source, toUnixTimestamp64Micro(time),
        toUnixTimestamp64Micro(received_at), original, size, arrayStringConcat(arrayMap(key -> hex(key), pieces))
    FROM current_events WHERE """
_LENGTHS = "SELECT key, length(text) FROM stored_pieces WHERE conversation = unhex(%(name)s)"
_PIECES = f"""
    SELECT conversation, key, text FROM stored_pieces
    WHERE conversation IN (SELECT unhex(arrayJoin(splitByChar(' ', %(names)s))))
        AND key IN (SELECT toFixedString(unhex(arrayJoin(splitByChar(' ', %(keys)s))), {KEY_BYTES}))"""
_KEY = re.compile(rb".{%d}" % KEY_BYTES, re.DOTALL)
_BLOCK_START = re.compile(rb"[\x00-\x07]")  # the first byte of one key in 32
_PIECE_BYTES = 200  # the memory that a piece takes beyond its text

_Pieces: TypeAlias = defaultdict[bytes, dict[bytes, bytes]]  # by conversation and key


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


class _InPieces(NamedTuple):
    conversation: bytes
    time: Micros
    head: list[Any]
    size: int
    blocks: tuple[bytes, ...]  # its keys


def select_originals(database: Database, condition: str, parameters: Parameters) -> Iterator[StoredOriginal]:
    """The rows of `stored_events` that meet the condition."""
    events, blocks, whole = [], dict[bytes, bytes](), 0
    # A reload may pause for long, and a server ends a stream that is not read. So all of it is read first.
    with _spool() as file:
        for *head, original, size, digits in database.rows(_EVENTS + condition, parameters, binary=True):
            if digits:
                shared = tuple(blocks.setdefault(block, block) for block in _blocks(a2b_hex(digits)))
                events.append(_InPieces(head[0], head[6], head, size, shared))
            else:
                packed, whole = msgpack.encode((head, original)), whole + 1
                file.write(len(packed).to_bytes(4) + packed)
        file.seek(0)
        for _ in range(whole):
            head, original = msgpack.decode(file.read(int.from_bytes(file.read(4))))
            yield _decoded(head, original, b"")
    # In the order of time, in which each history is most like the one before it. The pieces are asked for second:
    # they are written before their events, so none can be missing.
    events.sort(key=lambda event: event[:2])
    pieces: _Pieces = defaultdict(dict)
    for group in _groups(database, events):
        _fetch(database, group, pieces)
        yield from _joined(group, pieces)


@contextmanager
def _spool() -> Iterator[IO[bytes]]:
    try:
        with SpooledTemporaryFile(4 * MIB) as file:
            yield file
    except OSError as error:
        raise StoreUnavailable(f"Originals cannot be read without a temporary file: {error.strerror}.") from error


def _blocks(keys: bytes) -> Iterator[bytes]:
    """Cut at certain keys, not at certain positions, so that lists which overlap have the same blocks."""
    starts = [match.start() * KEY_BYTES for match in _BLOCK_START.finditer(keys[::KEY_BYTES], 1)]
    return (keys[start:end] for start, end in pairwise([0, *starts, len(keys)]))


def _groups(database: Database, events: Iterable[_InPieces]) -> Iterator[list[_InPieces]]:
    """Consecutive events whose pieces fit in memory together, or single ones."""
    room, size = budget().reading, 0
    group: list[_InPieces] = []
    for name, found in groupby(events, lambda event: event.conversation):
        own = list(found)
        total = sum(event.size for event in own)
        if group and size + total > room:
            yield group
            group, size = [], 0
        if total <= room:
            group += own
            size += total
        else:  # they may share most of it
            yield from _groups_of_one(own, dict(database.rows(_LENGTHS, {"name": name.hex()}, binary=True)), room)
    if group:
        yield group


def _groups_of_one(events: list[_InPieces], lengths: dict[bytes, int], room: int) -> Iterator[list[_InPieces]]:
    def more_for(event: _InPieces) -> int:
        new = _keys_in(set(event.blocks) - blocks) - keys
        blocks.update(event.blocks)
        keys.update(new)
        return sum(lengths.get(key, 0) + _PIECE_BYTES for key in new)

    group: list[_InPieces] = []
    blocks, keys, size = set[bytes](), set[bytes](), 0
    for event in events:
        if (size := size + more_for(event)) > room and group:
            yield group
            group, blocks, keys = [], set(), set()
            size = more_for(event)
        group.append(event)
    yield group


def _keys_in(blocks: Iterable[bytes]) -> set[bytes]:
    return {key for block in blocks for key in _KEY.findall(block)}


def _fetch(database: Database, group: list[_InPieces], pieces: _Pieces) -> None:
    """Leave in `pieces` those that the group needs, and no others."""
    wanted = {
        name: _keys_in({block for event in events for block in event.blocks})
        for name, events in groupby(group, lambda event: event.conversation)
    }
    for name in list(pieces):
        held = pieces.pop(name)
        if name in wanted:
            pieces[name] = {key: held[key] for key in wanted[name] & held.keys()}
        held.clear()
    if missing := {key for name, keys in wanted.items() for key in keys - pieces[name].keys()}:
        values = {"names": " ".join(map(bytes.hex, wanted)), "keys": " ".join(map(bytes.hex, missing))}
        for name, key, text in database.rows(_PIECES, values, binary=True):
            if key in wanted[name]:
                pieces[name][key] = text


def _joined(group: list[_InPieces], pieces: _Pieces) -> Iterator[StoredOriginal]:
    """A piece is missing only if it is being erased, or if the store is damaged, which `verify` reports."""
    for name, events in groupby(group, lambda event: event.conversation):
        own, texts = pieces[name], dict[bytes, bytes]()  # of the blocks of the latest original
        for event in events:
            texts = {
                block: texts.get(block) or b"".join([own.get(key, b"") for key in _KEY.findall(block)])
                for block in event.blocks
            }
            yield _decoded(event.head, b"".join(map(texts.__getitem__, event.blocks)), b"".join(event.blocks))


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
