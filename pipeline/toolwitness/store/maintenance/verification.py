"""Whether a store still agrees with itself: originals with digests, findings with events, and both with the checks."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from hashlib import sha256
from itertools import chain
from typing import NamedTuple, TypeAlias

from msgspec.structs import replace

from toolwitness.audit.auditor import wall_clock
from toolwitness.audit.replay import DIMENSION_FIELDS, Difference, Replay
from toolwitness.audit.store import Progress, Revision
from toolwitness.events.record import Record
from toolwitness.events.times import SECOND, Micros, to_rfc3339
from toolwitness.findings.finding import FINDING_FIELDS, Finding
from toolwitness.findings.policy import Policy
from toolwitness.store.engine.database import Database
from toolwitness.store.maintenance.conversations import conversation_batches
from toolwitness.store.maintenance.derived_messages import message_differences
from toolwitness.store.maintenance.earlier_rules import changed_since, unmarked_rules
from toolwitness.store.schema import rows
from toolwitness.store.schema.migrate import redefined_views
from toolwitness.store.writes.audit_store import ClickHouseAuditStore
from toolwitness.store.writes.totals import wrong_hours

_USAGE = ("input_tokens", "written_tokens", "written_for_an_hour_tokens", "stated_cost", "spent_on")
_NOT_IN_FORMAT_7 = {"message", "action", *DIMENSION_FIELDS}  # or worded otherwise there
_ORPHANS_PER_BATCH = 200
_ATTEMPTS = 3
_LONGEST_WRITE = 600 * SECOND


class Inconsistency(NamedTuple):
    kind: str  # docs/reference/seals.md lists them
    conversation: str  # empty for what belongs to none
    id: str | None  # of the event, finding or other row
    detail: str


class Judgement(NamedTuple):
    """What the log has of a conversation's row, so that an edit of the row cannot excuse one of its findings."""

    policy: str
    rules: int
    settled_until: Micros


class PolicyChange(NamedTuple):
    before: Policy
    after: Policy
    removed: list[Finding]  # the blocks that the conversation would have under the former


ReadSealed: TypeAlias = Callable[[Collection[str]], Mapping[str, Judgement]]


@dataclass
class Verified:
    conversations: set[str] = field(default_factory=set)
    events: int = 0
    findings: int = 0
    outdated: int = 0  # findings that differ only in what the release that stored them judged otherwise
    busy: Sequence[str] = ()  # conversations in the middle of a write, of which only the digests were checked
    unanchored: int = 0  # conversations with a wait that has not ended, and no sealed row to say whether it had
    policy_changes: list[PolicyChange] = field(default_factory=list)
    faults: list[Inconsistency] = field(default_factory=list)


def verify(
    database: Database, only: Collection[str] = (), *, sealed: ReadSealed | None = None, last_seal: Micros = 0
) -> Iterator[Verified]:
    """One result for the views and totals, and one for each bounded batch of conversations. Nothing is written.

    A write that began before `last_seal` must be over.
    """
    detail = "This view is missing, or is not defined as toolwitness defines it."
    faults = [Inconsistency("view", "", name, detail) for name in redefined_views(database)]
    if not (only or faults):
        detail = "The totals of this hour are not those of its findings."
        faults = [Inconsistency("totals", "", to_rfc3339(start * SECOND), detail) for start in wrong_hours(database)]
    yield Verified(faults=faults)
    for names in chain(conversation_batches(database, only, with_emptied=True), _without_a_row(database, only)):
        yield _verify_batch(database, names, sealed, last_seal)


def _without_a_row(database: Database, only: Collection[str]) -> Iterator[list[str]]:
    chosen = "AND conversation IN %(only)s" if only else ""
    query = f"""
        SELECT DISTINCT conversation FROM (
            SELECT conversation FROM stored_events UNION ALL SELECT conversation FROM stored_findings
            UNION ALL SELECT conversation FROM stored_messages)
        WHERE conversation > %(after)s {chosen}
            AND sipHash64(conversation) NOT IN (SELECT sipHash64(conversation) FROM stored_conversations)
        ORDER BY conversation LIMIT {_ORPHANS_PER_BATCH}"""
    after = ""
    while names := [name for (name,) in database.rows(query, {"after": after, "only": list(only)})]:
        yield names
        after = names[-1]


def _verify_batch(database: Database, names: Sequence[str], sealed: ReadSealed | None, last_seal: Micros) -> Verified:
    verified = Verified(set(names))
    for attempt in range(_ATTEMPTS):
        # The lock keeps out an embedded store's writer. A server's workers show in the rows that they change.
        with database.exclusive():
            reading = _VerifyingStore(database, names, sealed)
            after = reading.look_up(names)[0]
        if not attempt:
            verified.faults += reading.altered
        busy = []
        for name in names:
            progress = reading.before.get(name)
            if progress != after.get(name):
                busy.append(name)
            elif not progress or progress.judged or name in reading.unerased:
                reading.report(name, verified)
            elif progress.revision >= last_seal and abs(wall_clock() - progress.revision) < _LONGEST_WRITE:
                busy.append(name)
            else:
                detail = (
                    "It is marked as being written, but no writer is at it, so its findings cannot be checked. "
                    "If a crash left that, `serve`, `worker` or `replay --apply` finishes it."
                )
                verified.faults.append(Inconsistency("unfinished", name, None, detail))
        if not (names := busy):
            break
    verified.busy = names
    return verified


class _VerifyingStore(ClickHouseAuditStore):
    """A replay of some conversations, with notes on what it read."""

    def __init__(self, database: Database, names: Sequence[str], sealed: ReadSealed | None) -> None:
        super().__init__(database)
        self._has_log = sealed is not None
        self._sealed = sealed(names) if sealed else {}  # first, since it tells of earlier rows
        self.altered: list[Inconsistency] = []
        self._originals: Counter[str] = Counter()
        self._event_ids: defaultdict[str, set[str]] = defaultdict(set)
        self._findings: defaultdict[str, list[Finding]] = defaultdict(list)
        self._differences: defaultdict[str, list[Difference]] = defaultdict(list)
        self.before, erased = self.look_up(names)
        self._rules = {name: self._raised(row).rules for name, row in self.before.items()}
        self._rules |= unmarked_rules(database, [name for name, rules in self._rules.items() if not rules])
        self._policies = {policy for (policy,) in database.rows("SELECT id FROM policies")}
        self.unerased = {name for name, row in self.before.items() if row.epoch < erased.get(name, 0)}
        derivable = [name for name, row in self.before.items() if row.policy in self._policies]
        if derivable:
            for difference in Replay(self, {}).run(derivable, apply=False):
                if finding := difference.stored or difference.derived:
                    self._differences[finding.conversation].append(difference)
        if others := set(names).difference(derivable):
            deque(chain(self.records(others), self.revisions(others, ())), maxlen=0)  # read for the notes alone
        self._messages: defaultdict[str, list[Inconsistency]] = defaultdict(list)
        for name, key, detail in message_differences(database, names, sealed=self._has_log):
            self._messages[name].append(Inconsistency("message", name, key, detail))
        self._policy_changes = dict(self._changes_of_policy(derivable))

    def progress_rows(self, conversations: Collection[str]) -> Iterator[Progress]:
        return map(self._raised, super().progress_rows(conversations))

    def _raised(self, row: Progress) -> Progress:
        """With each value that can only rise made no lower than the log has it."""
        then = self._sealed.get(row.conversation, row)
        return row._replace(rules=max(row.rules, then.rules), settled_until=max(row.settled_until, then.settled_until))

    def _changes_of_policy(self, names: Collection[str]) -> Iterator[tuple[str, PolicyChange]]:
        changed: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        for name in self._sealed.keys() & names:
            if (former := self._sealed[name].policy) != self.before[name].policy and former in self._policies:
                changed[former, self.before[name].policy].append(name)
        for policies, chosen in changed.items():
            before, after = map(self.policy, policies)
            back = Replay(ClickHouseAuditStore(self._database), asdict(before)).run(chosen, apply=False)
            removed = [block for now, then in back if (block := Difference(then, now).removed_block)]
            for name in chosen:
                yield name, PolicyChange(before, after, [each for each in removed if each.conversation == name])

    def records(self, conversations: Collection[str]) -> Iterator[Record]:
        for record in super().records(conversations):
            if (actual := sha256(record.original).digest()) != record.digest:
                detail = f"The original's SHA-256 is {actual.hex()}, but its digest is {record.digest.hex()}."
                self.altered.append(Inconsistency("digest", record.conversation, record.id, detail))
            self._originals[record.conversation] += 1
            self._event_ids[record.conversation].update([record.id], (event.id for event in record.events))
            yield record

    def revisions(self, conversations: Collection[str], hours: Collection[int]) -> Iterator[Revision]:
        """Of every hour, since a finding that has lost its events may lie in any."""
        query = f"""
            SELECT {rows.SELECT_REVISION} FROM stored_findings FINAL
            WHERE conversation IN %(names)s AND NOT withdrawn"""
        for revision in map(rows.decode_revision, self._database.rows(query, {"names": list(conversations)})):
            self._findings[revision.finding.conversation].append(revision.finding)
            yield revision

    def report(self, name: str, verified: Verified) -> None:
        faults = verified.faults
        if name in self.unerased:
            faults.append(
                Inconsistency("erasure", name, None, "Its erasure is unfinished. Run `toolwitness erase` again.")
            )
            return
        if (progress := self.before.get(name)) and not (progress.events or self._originals[name]):
            verified.conversations.discard(name)  # all its spans have moved to another
        verified.events += self._originals[name]
        verified.findings += len(self._findings[name])
        if detail := self._disagreement(name, self.before.get(name)):
            faults.append(Inconsistency("conversation", name, None, detail))
        for finding in self._findings[name]:
            if missing := [event for event in finding.events if event not in self._event_ids[name]]:
                faults.append(Inconsistency("missing_event", name, finding.id, f"Not stored: {', '.join(missing)}."))
        for twice, count in Counter(finding.id for finding in self._findings[name]).items():
            if count > 1:
                faults.append(Inconsistency("finding", name, twice, f"It stands {count} times, in different hours."))
        for difference in self._differences[name]:
            if _is_outdated(difference, self._rules[name]):
                verified.outdated += 1
            else:
                faults.append(_fault(name, difference))
        faults += self._messages[name]
        verified.policy_changes += filter(None, [self._policy_changes.get(name)])
        if self._has_log and progress and progress.deadline and name not in self._sealed:
            verified.unanchored += 1

    def _disagreement(self, name: str, progress: Progress | None) -> str | None:
        stored = self._originals[name]
        if progress is None:
            has_any = stored or self._findings[name]  # else it was erased since it was listed
            return "It has events or findings, but no row of its own." if has_any else None
        if progress.policy not in self._policies:
            return f"Its policy {progress.policy} is not stored, so its findings cannot be derived."
        if progress.events != stored:
            return f"Events judged: {progress.events:,}. Events stored: {stored:,}."
        # A stale worker can lower `settled_until`. That hides nothing, since findings are derived with the sealed one.
        if progress.rules != self._raised(progress).rules:
            return "Its row says that it was judged by earlier rules than when it was sealed."
        return None


def _is_outdated(difference: Difference, rules: int) -> bool:
    if any(each and each.reason in changed_since(rules) for each in difference):
        return True
    if rules < 19 and all(difference) and _apart_from_usage(difference.stored) == _apart_from_usage(difference.derived):
        return True
    return rules == 7 and all(difference) and set(_differing(difference)) <= _NOT_IN_FORMAT_7


def _apart_from_usage(finding: Finding | None) -> Finding | None:
    """Rules 19 read more of what a model call used."""
    if finding is None or finding.check != "response":
        return finding
    return replace(finding, evidence={key: value for key, value in finding.evidence.items() if key not in _USAGE})


def _differing(difference: Difference) -> list[str]:
    return [name for name in FINDING_FIELDS if getattr(difference.stored, name) != getattr(difference.derived, name)]


def _fault(name: str, difference: Difference) -> Inconsistency:
    stored, derived = difference
    if stored and derived:
        fields = ", ".join(_differing(difference))
        detail = f"Stored as {_state(stored)}, derived as {_state(derived)}. They differ in {fields}."
    elif stored:
        detail = f"Stored as {_state(stored)}, but the events do not give it."
    elif derived:
        detail = f"Derived as {_state(derived)}, but not stored."
    return Inconsistency("finding", name, next(filter(None, difference)).id, detail)


def _state(finding: Finding) -> str:
    return f"{finding.check} {finding.verdict} {finding.reason}"
