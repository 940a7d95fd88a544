"""The log's tables: reading them, and appending to them so that no two sealers ever sign different trees."""

import secrets
from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import NamedTuple

from toolwitness.sealing.entries import SealEntry
from toolwitness.sealing.merkle import Frontier, split_hashes
from toolwitness.sealing.notes import SignedCheckpoint, SigningKey
from toolwitness.store.engine.database import Database, Parameters, insert_rows
from toolwitness.store.engine.native import KEYS, WORD, Column, encode
from toolwitness.store.writes.erased_seals import SEALS, delete_drafts
from toolwitness.store.writes.erasures import remove_replaced_parts

IN_LOG = "draft IN (SELECT draft FROM stored_tree_heads)"


def _by_place(**types: str) -> dict[str, Column]:
    return {name: Column(kind, itemgetter(place)) for place, (name, kind) in enumerate(types.items())}


_LEAF_COLUMNS = _by_place(position="UInt64", draft="UInt64", leaf="String")
_SEAL_COLUMNS = _by_place(
    position="UInt64", draft="UInt64", keys=KEYS,
    kind=WORD, subject="String", scope=WORD, salt="String", hashes="String", labels="String",
)  # fmt: skip


class TreeHead(NamedTuple):
    checkpoint: SignedCheckpoint
    frontier: bytes
    parts: frozenset[str]  # the data parts all of whose rows are sealed

    def tree(self) -> Frontier:
        return Frontier(self.checkpoint.size, split_hashes(self.frontier))


class UnsealedEntry(NamedTuple):
    entry: SealEntry
    keys: bytes  # of its rows, by which the next seal knows them


def latest_head(database: Database, at_most: int = 2**63) -> TreeHead | None:
    query = """
        SELECT note, frontier, parts FROM stored_tree_heads FINAL
        WHERE size = (SELECT max(size) FROM stored_tree_heads WHERE size <= %(size)s)"""
    for note, frontier, parts in list(database.rows(query, {"size": at_most})):
        checkpoint = SignedCheckpoint.parse(note, f"The last checkpoint in {database.name}")
        return TreeHead(checkpoint, bytes.fromhex(frontier), frozenset(parts.split()))
    return None


def read_leaves(database: Database, size: int) -> Iterator[tuple[int, bytes]]:
    query = f"SELECT position, leaf FROM stored_leaves FINAL WHERE position < %(size)s AND {IN_LOG} ORDER BY position"
    return database.rows(query, {"size": size}, binary=True)


def read_entries(database: Database, kind: str, condition: str, values: Parameters) -> Iterator[tuple[int, SealEntry]]:
    """Each with its position."""
    query = f"""
        SELECT position, subject, scope, salt, hashes, labels FROM stored_seals FINAL
        WHERE kind = %(kind)s AND {IN_LOG} AND {condition}"""
    for position, subject, scope, salt, hashes, labels in database.rows(query, {**values, "kind": kind}, binary=True):
        yield position, SealEntry(kind, subject, scope.decode(errors="replace"), salt, hashes, labels)


def write_draft(database: Database, start: int, entries: Sequence[UnsealedEntry], last_leaves: Sequence[bytes]) -> int:
    """Returns the draft's id. It is not part of the log until it has been chosen and signed."""
    draft = secrets.randbelow(2**63) + 1
    leaves = [*(each.entry.leaf() for each in entries), *last_leaves]
    seals = [(position, draft, keys, *entry) for position, (entry, keys) in enumerate(entries, start)]
    if seals:
        database.insert(SEALS, list(_SEAL_COLUMNS), encode(_SEAL_COLUMNS, seals), "Native")
    rows = [(position, draft, leaf) for position, leaf in enumerate(leaves, start)]
    database.insert("stored_leaves", list(_LEAF_COLUMNS), encode(_LEAF_COLUMNS, rows), "Native")
    return draft


def choose_draft(database: Database, start: int, draft: int) -> int | None:
    """The one draft that extends the log from `start`, which may be another sealer's. None means: try again.

    This is Paxos with a table as its only acceptor (Gafni and Lamport's Disk Paxos). Each step writes and then reads,
    so of two sealers at least one sees the other. It needs no lock and no clock, and a crash blocks nobody.
    """

    def ballots() -> list[tuple[int, ...]]:
        query = "SELECT round, proposer, accepted FROM stored_ballots WHERE start = %(start)s ORDER BY round, proposer"
        return list(database.rows(query, {"start": start}))

    round_ = max((each[0] for each in ballots()), default=0) + 1
    ballot = {"start": start, "round": round_, "proposer": draft}
    insert_rows(database, "stored_ballots", [ballot | {"accepted": 0}])
    if (seen := ballots())[-1][:2] != (round_, draft):
        return None
    chosen = next((accepted for *_, accepted in reversed(seen) if accepted), draft)
    insert_rows(database, "stored_ballots", [ballot | {"accepted": chosen}])
    return chosen if ballots()[-1][:2] == (round_, draft) else None


def sign_draft(database: Database, key: SigningKey, tree: Frontier, draft: int, parts: frozenset[str]) -> TreeHead:
    """Append a chosen draft to the tree. Whoever does so signs the same checkpoint."""
    query = "SELECT leaf FROM stored_leaves FINAL WHERE position >= %(start)s AND draft = %(draft)s ORDER BY position"
    for (leaf,) in database.rows(query, {"start": tree.size, "draft": draft}, binary=True):
        tree.append(leaf)
    head = TreeHead(key.sign(tree.size, tree.root()), b"".join(tree.hashes), parts)
    row = {"size": tree.size, "draft": draft, "note": head.checkpoint.note, "frontier": head.frontier.hex()}
    insert_rows(database, "stored_tree_heads", [row | {"parts": " ".join(sorted(parts))}])
    return head


def delete_lost_drafts(database: Database, size: int) -> None:
    """Their entries may be of a conversation whose erasure ended before they were written."""
    query = f"SELECT DISTINCT draft FROM stored_seals WHERE position < %(size)s AND NOT {IN_LOG}"
    if drafts := [draft for (draft,) in database.rows(query, {"size": size})]:
        with database.exclusive():
            delete_drafts(database, drafts)
            remove_replaced_parts(database, SEALS)
