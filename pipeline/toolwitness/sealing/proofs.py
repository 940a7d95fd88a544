"""One conversation as a file that can be checked with no store."""

from collections import Counter
from collections.abc import Iterator
from hashlib import sha256
from typing import Literal

import msgspec

from toolwitness.sealing.entries import MOVABLE, SealEntry, row_hash
from toolwitness.sealing.errors import SealError
from toolwitness.sealing.log import latest_head, read_entries, read_leaves
from toolwitness.sealing.merkle import inclusion_proofs, is_included
from toolwitness.sealing.notes import SignedCheckpoint
from toolwitness.sealing.sources import EVENTS, REVIEWS, SealedReceipts, SealSource
from toolwitness.store.engine.database import Database
from toolwitness.store.maintenance.verification import Inconsistency
from toolwitness.store.reads.originals import select_originals

_SOURCES = {source.kind: source for source in (EVENTS, REVIEWS)}


class ProvenRow(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    columns: dict[str, str]
    original: str | None = None  # of an event
    original_base64: bytes | None = None  # in its place, if it is not UTF-8


class ProvenEntry(msgspec.Struct, forbid_unknown_fields=True):
    kind: Literal["event", "review"]
    scope: str
    salt: bytes
    labels: str
    rows: list[ProvenRow]
    position: int
    leaf: bytes  # follows from the above; given for tools that only check the tree
    inclusion: list[bytes]


class ConversationProof(msgspec.Struct, forbid_unknown_fields=True):
    """As JSON, in which bytes are base64."""

    format: Literal["toolwitness-proof-1"]
    conversation: str
    checkpoint: str
    entries: list[ProvenEntry]

    def to_json(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self), indent=1) + b"\n"

    @classmethod
    def from_json(cls, data: bytes, where: str) -> "ConversationProof":
        try:
            return msgspec.json.decode(data.decode("utf-8-sig"), type=cls)
        except (msgspec.MsgspecError, ValueError, RecursionError) as error:
            raise SealError(f"{where} is not a whole proof from `toolwitness prove`, in UTF-8: {error}") from error

    def counts(self) -> Counter[str]:
        return Counter(entry.kind for entry in self.entries for _ in entry.rows)


def prove(database: Database, name: str) -> tuple[ConversationProof, int]:
    """Also returns how many of its rows are left out for not being sealed yet. Raises SealError."""
    if not (head := latest_head(database)):
        raise SealError(f"The store {database.name} has never been sealed. Run `toolwitness seal` first.")
    checkpoint, values = head.checkpoint, {"name": name, "size": head.checkpoint.size}
    damaged = SealError(f"{name!r} is not as it was sealed. `toolwitness verify --checkpoint` says what differs.")
    entries, left_out = [], 0
    with database.exclusive():
        for source in _SOURCES.values():
            sealed = list(read_entries(database, source.kind, "subject = %(name)s AND position < %(size)s", values))
            receipts = SealedReceipts()
            for _, entry in sealed if source is EVENTS else ():
                for label in entry.rows().values():
                    receipts.add(label, is_movable=entry.scope == MOVABLE)
            hashes = {each for _, entry in sealed for each in entry.rows()}
            stored = dict(_rows_of(database, source, name, hashes, receipts))
            for position, entry in sealed:
                if all(each in stored for each in entry.rows()):
                    rows = [stored[each] for each in entry.rows()]
                    entries.append(_proven(position, entry, rows))
                elif entry.scope != MOVABLE or source is not EVENTS:  # a span that has moved is another's
                    raise damaged
            left_out += len(stored.keys() - hashes)
    if not entries:
        cause = "is not sealed yet. Run `toolwitness seal` first" if left_out else f"is not in {database.name}"
        raise SealError(f"The conversation {name!r} {cause}.")
    leaves = (leaf for _, leaf in read_leaves(database, checkpoint.size))
    paths = inclusion_proofs(leaves, [each.position for each in entries])
    for each in entries:
        each.inclusion = paths.get(each.position, [])
    proof = ConversationProof("toolwitness-proof-1", name, checkpoint.note, sorted(entries, key=lambda e: e.position))
    if any(check_proof(proof, checkpoint)):
        raise damaged
    return proof, left_out


def _proven(position: int, entry: SealEntry, rows: list[ProvenRow]) -> ProvenEntry:
    """Without its inclusion proof."""
    return ProvenEntry(
        kind="event" if entry.kind == EVENTS.kind else "review",
        scope=entry.scope,
        salt=entry.salt,
        labels=entry.labels.decode(errors="replace"),
        rows=rows,
        position=position,
        leaf=entry.leaf(),
        inclusion=[],
    )


def _rows_of(
    database: Database, source: SealSource, name: str, sealed: set[bytes], receipts: SealedReceipts
) -> Iterator[tuple[bytes, ProvenRow]]:
    """Each with its hash, and an event with the receipt that was sealed."""
    chosen, values = "conversation = %(name)s", {"name": name}
    columns = ", ".join(source.columns.values())
    query = f"SELECT {columns} FROM {source.table} FINAL WHERE {source.standing} AND {chosen}"
    found = list(database.rows(query, values, binary=True))
    stored = select_originals(database, chosen, values) if source is EVENTS else ()
    originals = {each.digest.hex(): each.original for each in stored}
    for values_now in found:
        forms = receipts.forms_of(values_now) if source is EVENTS else ()
        texts = next((each for each in forms if row_hash(each) in sealed), list(values_now))
        row = ProvenRow({key: text.decode(errors="replace") for key, text in zip(source.columns, texts, strict=True)})
        if (original := originals.get(row.columns.get("digest", ""))) is not None:
            try:
                row.original = original.decode()
            except UnicodeDecodeError:
                row.original_base64 = original
        yield row_hash(texts), row


def check_proof(proof: ConversationProof, checkpoint: SignedCheckpoint) -> Iterator[Inconsistency]:
    """The caller has checked the checkpoint's signature."""
    name, seen = proof.conversation, set()
    if not proof.entries:
        yield Inconsistency("removed", name, None, "The proof holds no entry.")
    for proven in proof.entries:
        source = _SOURCES[proven.kind]
        hashes = b"".join(row_hash(row.columns.get(key, "").encode() for key in source.columns) for row in proven.rows)
        leaf = SealEntry(proven.kind, name.encode(), proven.scope, proven.salt, hashes, proven.labels.encode()).leaf()
        if (
            proven.position in seen
            or leaf != proven.leaf
            or any(row.columns.keys() != source.columns.keys() for row in proven.rows)
            or not is_included(leaf, proven.position, proven.inclusion, checkpoint.size, checkpoint.root)
        ):
            detail = f"The {proven.kind}s of leaf {proven.position:,} are not as they were sealed."
            yield Inconsistency("changed", name, None, detail)
        seen.add(proven.position)
        for row in proven.rows:
            given = [each for each in (row.original and row.original.encode(), row.original_base64) if each is not None]
            digests = [sha256(each or b"").hexdigest() for each in given]
            if digests != ([row.columns.get("digest")] if source is EVENTS else []):
                yield Inconsistency("digest", name, row.columns.get("id"), "The original does not match its digest.")
