"""Comparing a store's rows with its log. Nothing is written."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from hashlib import sha256
from itertools import islice
from typing import NamedTuple

from toolwitness.audit.traces import is_unnamed
from toolwitness.events.times import SECOND, Micros, to_rfc3339
from toolwitness.sealing.entries import CONVERSATION, MOVABLE, row_hash, tag_of
from toolwitness.sealing.log import IN_LOG, read_entries
from toolwitness.sealing.merkle import HASH_BYTES
from toolwitness.sealing.sources import (
    ERASURES,
    EVENTS,
    FOLLOWED,
    JUDGEMENTS,
    SOURCES,
    SPAN_COLUMNS,
    SealedReceipts,
    SealSource,
    SpanLabel,
)
from toolwitness.sealing.tree import CheckedLog
from toolwitness.store.engine.database import Database, Parameters
from toolwitness.store.maintenance.verification import Inconsistency, Judgement
from toolwitness.store.reads.originals import select_originals

_SUBJECTS_PER_PAGE = 500
_INSERT_TIME = 5 * SECOND  # from dating a review or a status until it can be read
_NOT_SEALED = 2**63  # stands for the position of such a row


class ErasureSince(NamedTuple):
    name_digest: str
    time: Micros
    cause: str
    by: str
    events: int
    is_sealed: bool


class _SealedRow(NamedTuple):
    position: int
    subject: str
    label: str
    is_movable: bool


class _StoredRow(NamedTuple):
    subject: str
    label: str
    dated: Micros | None
    values: list[bytes]


class SealComparison:
    """Call `run` once, and then read the attributes."""

    def __init__(self, database: Database, log: CheckedLog, since: int, only: Collection[str] = ()) -> None:
        """`since` is the size of the checkpoint after which erasures and late rows are listed."""
        self.sealed: Counter[str] = Counter()  # rows, by kind
        self.unsealed: Counter[str] = Counter()
        self.late: Counter[tuple[str, str]] = Counter()  # by kind and subject: dated before a seal that lacks them
        self.moved: Counter[tuple[str, str]] = Counter()  # spans, by where they were sealed and where they are
        self.received_earlier: Counter[str] = Counter()  # events, by conversation, that differ in that alone
        self.erasures: list[ErasureSince] = []
        self.followed: Counter[str] = Counter()  # rows that went with another's erasure, by their name's digest
        self._database = database
        self._log = log
        self._since = since
        self._only = list(only)
        self._opened: set[int] = set()  # the positions whose entries were found
        self._last_erasure: dict[str, int] = {}  # its position, by the name's digest
        self._faults: list[tuple[int, Inconsistency]] = []  # each with the position whose erasure would explain it

    def run(self) -> list[Inconsistency]:
        # Erasures come last, so that one which runs meanwhile is known by the end.
        for source in reversed(SOURCES[2:]):
            self._compare(source)
        erased = list(self._erased_leaves())
        self._compare(FOLLOWED)
        self._compare(ERASURES)
        explained = {
            position
            for position, name_digest, followed in erased
            # An erasure explains only what was sealed before it, and so nothing of a conversation begun afresh.
            if (bool(self._last_erasure) if followed else self._last_erasure.get(name_digest, -1) > position)
        }
        faults = [Inconsistency("log", "", None, detail) for detail in self._log.faults]
        faults += [fault for position, fault in self._faults if position not in explained]
        known = self._opened | explained
        if not self._only and (lost := [each for each in self._log.entry_positions() if each not in known]):
            detail = (
                f"Sealed entries are gone with their names, and no erasure explains it: {len(lost):,}, from leaf "
                f"{lost[0]:,} on. An earlier backup has their names."
            )
            faults.append(Inconsistency("removed", "", None, detail))
        return faults

    def judgements(self, names: Collection[str]) -> dict[str, Judgement]:
        """Each conversation's policy at the checkpoint, or else when first sealed, and the most that it has reached."""
        found: dict[str, Judgement] = {}
        entries = read_entries(self._database, JUDGEMENTS.kind, "subject IN %(names)s", {"names": list(names)})
        for position, entry in sorted(entries):
            for label in entry.rows().values() if entry.leaf() == self._log.leaf(position) else ():
                policy, rules, settled_until = label.rsplit(" ", 2)
                before = found.get(name := entry.subject.decode(), Judgement(policy, 0, 0))
                found[name] = Judgement(
                    policy if position < self._since else before.policy,
                    max(int(rules), before.rules),
                    max(int(settled_until), before.settled_until),
                )
        return found

    def _compare(self, source: SealSource) -> None:
        for values in self._pages(source):
            # Entries are read before rows, since a row is stored before it is sealed.
            with self._database.exclusive():
                receipts: defaultdict[str, SealedReceipts] = defaultdict(SealedReceipts)
                sealed = self._sealed_rows(source, values, receipts)
                if source is JUDGEMENTS:  # the rows are held to them where findings are derived
                    continue
                surplus: list[tuple[int, _StoredRow]] = []
                for row in self._stored_rows(source, values):
                    match = sealed.pop((row.subject, row_hash(row.values)), None)
                    if not match and row.subject in receipts:
                        forms = receipts[row.subject].forms_of(row.values)
                        match = next(
                            filter(None, (sealed.pop((row.subject, row_hash(each)), None) for each in forms)), None
                        )
                        self.received_earlier.update([row.subject] * bool(match))
                        row = row._replace(dated=None) if match else row
                    position = match.position if match else _NOT_SEALED
                    self._note_erasure(source, row, position)
                    self.sealed[source.kind] += bool(match)
                    if not match or (row.dated or _NOT_SEALED) < self._log.sealed_before(position):
                        surplus.append((position, row._replace(values=[])))
                missing = list(sealed.values())
                if source is EVENTS:
                    missing = self._not_moved(missing)
                self._judge_surplus(source, self._judge_missing(source, missing, surplus))

    def _pages(self, source: SealSource) -> Iterator[Parameters]:
        """Ranges of subjects. The last has no end."""
        values = {"kind": source.kind, "only": self._only, "first": ""}
        query = f"""
            SELECT name FROM (
                SELECT DISTINCT name FROM (
                    SELECT {source.subject} AS name FROM {source.table}
                    UNION ALL SELECT subject FROM stored_seals WHERE kind = %(kind)s)
                WHERE {self._chosen(source, "name")})
            ORDER BY name"""
        for (name,) in list(islice(self._database.rows(query, values), _SUBJECTS_PER_PAGE, None, _SUBJECTS_PER_PAGE)):
            yield values | {"end": name}
            values["first"] = name
        yield values

    def _chosen(self, source: SealSource, subject: str, values: Collection[str] = ()) -> str:
        conditions = [f"{subject} >= %(first)s"]
        if "end" in values:
            conditions.append(f"{subject} < %(end)s")
        if self._only and source.movable:
            conditions.append(f"{subject} IN %(only)s")
        return " AND ".join(conditions)

    def _sealed_rows(
        self, source: SealSource, values: Parameters, receipts: dict[str, SealedReceipts]
    ) -> dict[tuple[str, bytes], _SealedRow]:
        rows = {}
        for position, entry in read_entries(
            self._database, source.kind, self._chosen(source, "subject", values), values
        ):
            if not (leaf := self._log.leaf(position)):  # sealed since the log was read, or the log's own fault
                continue
            subject = entry.subject.decode(errors="replace")
            self._opened.add(position)
            if entry.leaf() != leaf:
                self._fault("changed", source, subject, None, f"Its entry does not match leaf {position:,} of the log.")
                continue
            for hash_, label in entry.rows().items():
                is_movable = entry.scope == MOVABLE
                name = receipts[subject].add(label, is_movable=is_movable) if source is EVENTS else label
                rows[subject, hash_] = _SealedRow(position, subject, label if is_movable else name, is_movable)
        return rows

    def _stored_rows(self, source: SealSource, values: Parameters) -> Iterator[_StoredRow]:
        query = f"""
            SELECT {source.subject}, {source.label}, {source.dated}, {", ".join(source.columns.values())}
            FROM {source.table} FINAL WHERE {source.standing} AND {self._chosen(source, source.subject, values)}"""
        for subject, label, dated, *columns in self._database.rows(query, values, binary=True):
            yield _StoredRow(subject.decode(errors="replace"), label.decode(errors="replace"), dated, columns)

    def _not_moved(self, missing: list[_SealedRow]) -> list[_SealedRow]:
        """A span has moved only if it names no conversation, its move is noted, and it is stored there unchanged."""
        left, spans = [row for row in missing if not row.is_movable], iter(row for row in missing if row.is_movable)
        while page := [(row, SpanLabel.parse(row.label)) for row in islice(spans, _SUBJECTS_PER_PAGE)]:
            homes = self._homes([label.digest for _, label in page])
            settled = self._sealed_by_checkpoint(homes)
            for row, label in page:
                if (home := homes.get((label.digest, label.hash))) is None:
                    left.append(row._replace(label=label.id))
                elif home != row.subject and label.digest not in settled:
                    self.moved[row.subject, home] += 1
        return left

    def _sealed_by_checkpoint(self, homes: dict[tuple[str, str], str]) -> set[str]:
        """The digests of the spans that the checkpoint already has in their new homes."""
        values = {"names": ["", *set(homes.values())], "size": self._since, "scope": MOVABLE}
        chosen = "subject IN %(names)s AND position < %(size)s AND scope = %(scope)s"
        return {
            label.digest
            for position, entry in read_entries(self._database, EVENTS.kind, chosen, values)
            if entry.leaf() == self._log.leaf(position)
            for label in map(SpanLabel.parse, entry.rows().values())
            if homes.get((label.digest, label.hash), "").encode() == entry.subject
        }

    def _homes(self, digests: list[str]) -> dict[tuple[str, str], str]:
        values = {"digests": digests}
        chosen = """(conversation, digest) IN (
            SELECT moved_to, digest FROM stored_moves WHERE lower(hex(digest)) IN %(digests)s)"""
        originals = list(select_originals(self._database, chosen, values))
        unnamed = {
            each.digest.hex()
            for each in originals
            if sha256(each.original).digest() == each.digest and is_unnamed(each.record())
        }
        columns = ", ".join(SPAN_COLUMNS.values())
        query = f"SELECT conversation, {columns} FROM current_events WHERE {chosen}"
        return {
            (row[0].decode(), row_hash(row).hex()): home.decode(errors="replace")
            for home, *row in self._database.rows(query, values, binary=True)
            if row[0].decode() in unnamed
        }

    def _judge_missing(
        self, source: SealSource, missing: list[_SealedRow], surplus: list[tuple[int, _StoredRow]]
    ) -> list[tuple[int, _StoredRow]]:
        """Returns the surplus rows that are not a missing one in another form."""
        others = {(row.subject, row.label) for position, row in surplus if position == _NOT_SEALED}
        for row in missing:
            if (row.subject, row.label) in others:
                kind, detail = "changed", f"This {source.kind} is not as it was sealed."
            else:
                kind, detail = "removed", f"This {source.kind} was sealed, and is not stored."
            self._fault(kind, source, row.subject, row.label, detail, row.position)
        reported = {(row.subject, row.label) for row in missing}
        return [(position, row) for position, row in surplus if (row.subject, row.label) not in reported]

    def _judge_surplus(self, source: SealSource, surplus: list[tuple[int, _StoredRow]]) -> None:
        """Of rows that are not sealed, or that are dated before a seal which did not see them."""
        written = self._last_writes({row.subject for _, row in surplus}) if source is EVENTS and surplus else {}
        for position, row in surplus:
            seal = self._log.sealed_before(position)
            if row.dated is not None and row.dated < seal:
                # An event can wait in Kafka for any time, so what counts is when its conversation was written to.
                if (written[row.subject] if source is EVENTS else row.dated + _INSERT_TIME) < seal:
                    detail = f"This {source.kind} is dated before the seal of {to_rfc3339(seal)}, but was not there."
                    self._fault("slipped_in", source, row.subject, row.label, detail)
                    continue
                if position >= self._since:
                    self.late[source.kind, row.subject] += 1
            self.unsealed[source.kind] += position == _NOT_SEALED

    def _last_writes(self, names: Collection[str]) -> dict[str, Micros]:
        query = "SELECT conversation, revision, judged FROM stored_conversations FINAL WHERE conversation IN %(names)s"
        found = self._database.rows(query, {"names": list(names)})
        return defaultdict(int, {name: revision if judged else _NOT_SEALED for name, revision, judged in found})

    def _note_erasure(self, source: SealSource, row: _StoredRow, position: int) -> None:
        if source is FOLLOWED and position >= self._since:
            self.followed[row.subject] += 1
        if source is ERASURES:
            self._last_erasure[row.subject] = max(position, self._last_erasure.get(row.subject, 0))
            if position >= self._since:
                time, cause, by, events = (value.decode(errors="replace") for value in row.values[:4])
                self.erasures.append(
                    ErasureSince(row.subject, int(time), cause, by, int(events), position != _NOT_SEALED)
                )

    def _erased_leaves(self) -> Iterator[tuple[int, str, bool]]:
        """Those whose link shows that they were this conversation's."""
        query = f"SELECT position, name_digest, followed, scope, link FROM stored_erased_seals FINAL WHERE {IN_LOG}"
        for position, name_digest, followed, scope, link in self._database.rows(query, binary=True):
            allowed = (MOVABLE,) if followed else (MOVABLE, CONVERSATION)
            scope = scope.decode(errors="replace")
            if scope in allowed and tag_of(link, scope, name_digest) == self._log.leaf(position)[:HASH_BYTES]:
                yield position, name_digest.hex(), followed

    def _fault(
        self, kind: str, source: SealSource, subject: str, label: str | None, detail: str, position: int = _NOT_SEALED
    ) -> None:
        if source.movable:
            fault = Inconsistency(kind, subject, label, detail)
        else:
            fault = Inconsistency(kind, "", subject if label in (None, subject) else f"{subject} {label}", detail)
        self._faults.append((position, fault))
