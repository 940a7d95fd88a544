"""A failure as a test: the few events of a conversation in which `check` finds the same."""

from collections.abc import Callable, Iterator, Sequence
from io import BytesIO
from typing import NamedTuple

import msgspec

from toolwitness.audit.offline import judge_all
from toolwitness.errors import Conflict
from toolwitness.events.record import Record
from toolwitness.findings.finding import Finding
from toolwitness.findings.policy import Policy
from toolwitness.readers.documents import read_stream
from toolwitness.services.caller import Caller
from toolwitness.services.findings import finding_named
from toolwitness.store.reads.causes import story_of
from toolwitness.store.reads.findings import policy_of
from toolwitness.store.reads.timeline import StoredTimeline

_REACHES = (0, 4, 32, 256, 2048)  # events on each side of the finding's own, tried in this order
_MOST_BYTES_JUDGED = 256 * 2**20  # in all the tries at making it smaller
_MOST_TRIES = 300


class Example(NamedTuple):
    finding: Finding
    records: Sequence[Record]
    text: bytes  # JSON Lines
    settings: dict[str, object]  # without which `check` finds something else


def example_of(caller: Caller, name: str) -> Example:
    """It has the finding and its causes, and no block that the conversation does not have."""
    database, finding = caller.database, finding_named(caller, name)
    if finding.verdict == "passed":
        raise Conflict("This finding passed, so there is no failure to keep.")
    timeline, policy = StoredTimeline(database, finding.conversation), policy_of(database, finding.conversation)
    chain = [finding, *story_of(database, finding).causes]
    wanted, own = set(map(_kind, chain)), list(dict.fromkeys(event for each in chain for event in each.events))
    standing = set(map(_kind, timeline.blocks())) | wanted

    def shows(found: Sequence[Finding]) -> bool:
        return set(map(_kind, found)) >= wanted and all(
            _kind(each) in standing for each in found if each.verdict == "blocked"
        )

    for reach in _REACHES:
        records = [record for _, record in timeline.records(timeline.around(own, before=reach, after=reach))]
        for write in _originals, _events:

            def holds(some: Sequence[Record], write: _Writer = write, under: Policy = policy) -> bool:
                return shows(_checked(write(some), under))

            if holds(records):
                fewest = _fewest(records, own, holds)
                settings = {} if holds(fewest, under=Policy()) else _beyond_the_defaults(policy)
                return Example(finding, fewest, write(fewest), settings)
    raise Conflict(
        "No small part of this conversation shows the finding by itself. If an earlier version judged it, "
        "run `toolwitness replay --apply` and try again."
    )


_Writer = Callable[[Sequence[Record]], bytes]


def _kind(finding: Finding) -> tuple[object, ...]:
    return finding.check, finding.reason, finding.verdict, finding.tool, finding.evidence.get("cause")


def _originals(records: Sequence[Record]) -> bytes:
    return b"".join(_on_one_line(record.original) + b"\n" for record in records)


def _on_one_line(original: bytes) -> bytes:
    try:
        return msgspec.json.format(original, indent=-1) if b"\n" in original else original
    except msgspec.DecodeError:  # it has several values, or none
        return original


def _events(records: Sequence[Record]) -> bytes:
    """For originals that need more of their neighbours to be read, as a log's lines do."""
    lines = (
        event.model_copy(
            update={"id": f"{record.id}-{place}" if place else record.id, "conversation": record.conversation}
        )
        for record in records
        for place, event in enumerate(record.events)
    )
    return b"".join(event.model_dump_json(exclude_none=True).encode() + b"\n" for event in lines)


def _checked(text: bytes, policy: Policy) -> list[Finding]:
    return list(judge_all(read_stream(BytesIO(text), "example", now=0, refuse=lambda error: None), policy))


def _fewest(records: list[Record], own: Sequence[str], holds: Callable[[Sequence[Record]], bool]) -> list[Record]:
    """Leaves out ever shorter stretches, as long as the rest still shows it."""
    tries = min(_MOST_TRIES, _MOST_BYTES_JUDGED // sum(len(each.original) + 1 for each in records))
    for _, stretch in zip(range(tries), _stretches([each for each in records if each.id not in own]), strict=False):
        rest = [each for each in records if id(each) not in stretch]
        if len(rest) < len(records) and holds(rest):
            records = rest
    return records


def _stretches(records: Sequence[Record]) -> Iterator[set[int]]:
    length = len(records)
    while length:
        yield from (set(map(id, records[start : start + length])) for start in range(0, len(records), length))
        length //= 2


def _beyond_the_defaults(policy: Policy) -> dict[str, object]:
    defaults = msgspec.to_builtins(Policy())
    return {name: value for name, value in msgspec.to_builtins(policy).items() if value != defaults[name]}
