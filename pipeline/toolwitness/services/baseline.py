"""A baseline: how many findings of each kind a team already knows of."""

import json
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import msgspec

from toolwitness.errors import UserError
from toolwitness.events.values import as_text
from toolwitness.findings.finding import Finding


class Signature(NamedTuple):
    """What stays the same when a fault happens again: no id, conversation, position or time."""

    verdict: str
    check: str
    reason: str
    name: str  # of the tool, or of an agent's own check; empty if there is neither

    def __str__(self) -> str:
        return f"{self.check}/{self.reason}" + (f" ({self.name})" if self.name else "")


class _BaselineEntry(msgspec.Struct, forbid_unknown_fields=True):
    verdict: Literal["blocked", "unobservable"]
    check: str
    reason: str
    count: Annotated[int, msgspec.Meta(ge=0)]
    name: str = ""


class _BaselineFile(msgspec.Struct):
    version: Literal[1]
    known: list[_BaselineEntry]


def signature_of(finding: Finding) -> Signature:
    name = finding.evidence.get("name") if finding.check == "custom" else finding.tool
    return Signature(finding.verdict, finding.check, finding.reason, as_text(name or ""))


def read_baseline(path: Path) -> Counter[Signature]:
    try:
        file = msgspec.convert(json.loads(path.read_bytes()), _BaselineFile)
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}. --write-baseline writes one.") from error
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise UserError(f"{path} is not a baseline: {error}. --write-baseline writes one.") from error
    known = Counter[Signature]()
    for entry in file.known:
        known[Signature(entry.verdict, entry.check, entry.reason, entry.name)] += entry.count
    return known


def baseline_json(counts: Mapping[Signature, int]) -> bytes:
    """Sorted, with a line for each entry, so that a change reads well in a pull request."""
    entries = (json.dumps(each._asdict() | {"count": counts[each]}) for each in sorted(counts))
    lines = ",".join(f"\n  {entry}" for entry in entries)
    return f'{{"version": 1, "known": [{lines}\n]}}\n'.encode()
