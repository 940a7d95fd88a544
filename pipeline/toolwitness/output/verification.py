"""What `toolwitness verify` prints."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict

import orjson

from toolwitness.events.times import to_rfc3339
from toolwitness.events.values import counted, excerpt
from toolwitness.output.findings import block_line
from toolwitness.sealing.comparison import SealComparison
from toolwitness.store.maintenance.verification import Inconsistency, PolicyChange, Verified
from toolwitness.terminal import say, styled, warn, write_json_lines

_NOUNS = {
    "event": ("event", "events"),
    "review": ("review", "reviews"),
    "status": ("status", "statuses"),
    "policy": ("policy", "policies"),
    "erasure": ("erasure", "erasures"),
}


class VerifyReport:
    """Prints differences and removed blocks as they are found, and sums up the rest."""

    def __init__(self, as_json: bool) -> None:
        self.totals: Counter[str] = Counter()
        self._as_json = as_json
        self._policy_changes: dict[str, Counter[str]] = {}

    def add(self, batch: Verified) -> None:
        print_faults(batch.faults, self._as_json)
        self.totals.update(conversation=len(batch.conversations), event=batch.events, finding=batch.findings)
        self.totals.update(difference=len(batch.faults), outdated=batch.outdated)
        self.totals.update(busy=len(batch.busy), unanchored=batch.unanchored)
        for name in batch.busy:
            warn(f"Only digests were checked in {excerpt(name, 60)}: a writer is, or was, in the middle of it.")
        for change in batch.policy_changes:
            counts = self._policy_changes.setdefault(_settings_changed(change), Counter())
            counts.update(conversation=1, block=len(change.removed))
            for block in change.removed:
                self._note(f"A change of policy removed the block {block_line(block)}")

    def print(self, notes: list[str], good: str) -> None:
        totals = self.totals
        for settings, counts in self._policy_changes.items():
            where, blocks = (counted(counts[noun], noun) for noun in ("conversation", "block"))
            self._note(f"Policy changed since the checkpoint: {settings}, in {where}. That removed {blocks}.")
        if totals["outdated"]:
            self._note(
                f"An earlier release gave {counted(totals['outdated'], 'finding')} other fields or reasons, so those "
                "could not be checked. `toolwitness replay --apply` brings them up to date."
            )
        if totals["unanchored"]:
            self._note(
                f"{counted(totals['unanchored'], 'conversation')} still waiting for a result could not be fully "
                "checked, since no seal says how long the wait has lasted."
            )
        for note in notes:
            self._note(note)
        if not self._as_json:
            is_whole = not (self._policy_changes or totals["busy"] or totals["unanchored"] or totals["outdated"])
            outcome = good if is_whole else "no difference, apart from what is said above"
            checked = ", ".join(counted(totals[noun], noun) for noun in ("conversation", "event", "finding"))
            say(f"Verified {checked}: {counted(count, 'difference') if (count := totals['difference']) else outcome}.")

    def _note(self, line: str) -> None:
        warn(line) if self._as_json else say(styled(line))


def print_faults(faults: list[Inconsistency], as_json: bool) -> None:
    if as_json:
        write_json_lines(fault._asdict() for fault in faults)
        return
    for fault in faults:
        where = " in ".join(filter(None, (fault.id, fault.conversation)))
        say(styled(fault.kind, bold=True), styled(f"{where}: {fault.detail}" if where else fault.detail))


def _settings_changed(change: PolicyChange) -> str:
    old, new = (
        {name: orjson.dumps(value).decode() for name, value in asdict(policy).items()}
        for policy in (change.before, change.after)
    )
    return ", ".join(f"{name} from {old[name]} to {new[name]}" for name in old if old[name] != new[name])


def describe(comparison: SealComparison) -> Iterator[str]:
    """Lines that hold outside text."""
    for each in sorted(comparison.erasures, key=lambda each: (each.time, each.name_digest)):
        why = "by retention" if each.cause == "retention" else f"at the request of {each.by}"
        yield (
            f"Erased since the checkpoint: {each.name_digest}, with {counted(each.events, 'event')}, at "
            f"{to_rfc3339(each.time)} {why}{'' if each.is_sealed else '; not yet sealed'}."
        )
    for name_digest, rows in sorted(comparison.followed.items()):
        yield f"Erased since the checkpoint: {rows:,} of the spans and reviews of {name_digest}, after a move."
    for (old, new), spans in sorted(comparison.moved.items()):
        yield f"Moved since the checkpoint: {counted(spans, 'span')} from {old} to {new}."
    for subject, events in sorted(comparison.received_earlier.items()):
        yield f"Sealed, but with a later time of receipt than is stored: {counted(events, 'event')} of {subject}."
    for (kind, subject), rows in sorted(comparison.late.items()):
        yield f"Stored after a seal, but dated before it: {_amounts(Counter({kind: rows}))} of {subject}."
    yield f"Sealed: {_amounts(comparison.sealed)}. Not yet sealed: {_amounts(comparison.unsealed)}."


def _amounts(rows: Counter[str]) -> str:
    amounts = (f"{rows[kind]:,} {noun[rows[kind] != 1]}" for kind, noun in _NOUNS.items() if rows[kind])
    return ", ".join(amounts) or "nothing"
