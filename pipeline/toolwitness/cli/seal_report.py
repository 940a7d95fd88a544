"""What `toolwitness verify` prints about the log, beside the differences."""

from collections import Counter
from collections.abc import Iterator

from toolwitness.cli.terminal import counted
from toolwitness.events.times import to_rfc3339
from toolwitness.sealing.comparison import SealComparison

_NOUNS = {
    "event": ("event", "events"),
    "review": ("review", "reviews"),
    "status": ("status", "statuses"),
    "policy": ("policy", "policies"),
    "erasure": ("erasure", "erasures"),
}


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
