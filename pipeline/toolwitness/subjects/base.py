"""What all subjects have in common. The ledger writes subjects, and the checks only read them."""

from typing import Any, NamedTuple

from msgspec import Struct

from toolwitness.findings.finding import Key
from toolwitness.subjects.facts import Origin, UnjudgedFact
from toolwitness.subjects.tracking import ChangeLog, Tracked, active_log


class Cause(NamedTuple):
    """Names another finding of the same conversation."""

    check: str
    key: Key


class Subject(Tracked):
    """One thing that gets a verdict from each check that applies to it. Making one in a fold enters it there."""

    key: Key  # what its findings' ids are made from
    label: str
    first: Origin  # the first event that shows it
    tool: str | None = None
    mending: str | None = None  # whether our gateway mended its block, or could have: as in ModelCall

    def __post_init__(self) -> None:
        if log := active_log():
            log.create(self)

    def note_change(self, log: ChangeLog, name: str, value: object) -> None:
        log.changed[self] = None


class Occurrence(Struct, eq=False, frozen=True):
    """A block, from the first event that showed it to the latest."""

    first: Origin
    latest: Origin
    history: int  # how many histories its thread had had when it was last seen
    detail: str
    evidence: dict[str, Any]
    refused: bool = False  # a request that held it was refused for this kind of reason
    accepted: bool = False

    @property
    def enforced(self) -> bool | None:
        return True if self.refused else False if self.accepted else None


class UnjudgedInput(Subject, kw_only=True):
    fact: UnjudgedFact
