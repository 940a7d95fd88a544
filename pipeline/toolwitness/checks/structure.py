"""What one history shows by itself, before anything else is known of its conversation."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from toolwitness.dialects.shape import Call, Path, Result


class Fault(NamedTuple):
    """A pairing block. A provider's own rule appears only where it does block."""

    reason: str
    detail: str  # one sentence with the positions: what is where, and where it should be
    call_path: Path | None
    result_path: Path | None
    id_mismatch: bool = False  # an unanswered call and a stray result stand in each other's place


@dataclass(slots=True)
class Pair:
    """One use of a call id in one history: its call, its results, or both."""

    call: Call | None
    results: list[Result]
    round: int  # shared by the calls of one turn, and by the stray results of one turn
    faults: tuple[Fault, ...] = ()
    # Why half a pair is no fault. pending: the record ends, or the call may stay open.
    # hidden: the other half may be on the provider's server.
    gap: Literal["pending", "hidden"] | None = None


class Offence(NamedTuple):
    """A block or turn that breaks a rule of the `history` check."""

    reasons: tuple[str, ...]  # in the catalogue's order
    digest: str  # of its content, never of its position
    path: Path
    type: str  # the block's type, or the turn's role
    detail: str  # one sentence with the position
    tool: str | None = None
