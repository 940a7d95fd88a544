"""What a check returns."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from toolwitness.events.models import Verdict
from toolwitness.findings.catalogue import CHECKS
from toolwitness.subjects.base import Cause, Occurrence
from toolwitness.subjects.facts import Origin
from toolwitness.subjects.threads import Thread


class Outcome(Struct):
    reason: str
    origin: Origin  # the first event that shows it
    others: tuple[Origin | None, ...]  # the further events that it rests on
    evidence: dict[str, Any]
    message: str = ""
    enforced: bool | None = None
    resolved: bool = False
    cause: Cause | None = None
    waits: bool = False  # rests on something not having arrived, so it holds only once `origin` has waited
    action: str = ""  # in place of the catalogue's and the telemetry's
    verdict: Verdict | None = None  # only for a reason that is not in the catalogue
    spent_on: Sequence[tuple[Cause, int]] = ()  # of a model call: the blocks that its tokens went to


def ranked(check: str, reasons: Any) -> list[str]:
    """Those of `reasons` that belong to the check, with the one that decides first."""
    return [reason for reason in CHECKS[check].reasons if reason in reasons]


def thread_evidence(thread: str, origin: Origin) -> dict[str, Any]:
    """What the views need to tell one thread's call from another's; nothing for the agent's own thread."""
    return {} if thread == (origin.agent or "") else {"thread": thread}


def blocked_by(reasons: list[str], occurrence: Occurrence, thread: Thread) -> Outcome:
    """The block that an occurrence shows, under the first of its reasons."""
    return Outcome(
        reasons[0],
        occurrence.first,
        (occurrence.latest,),
        occurrence.evidence | ({"also": reasons[1:]} if reasons[1:] else {}),
        occurrence.detail,
        occurrence.enforced,
        resolved=thread.histories > occurrence.history,
    )
