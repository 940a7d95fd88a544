"""How a form names the findings that were shown: each by its id, with the verdict and reason that it had.

A mark is `ID:VERDICT:REASON`. Findings that were judged alike share one, as `ID.ID.ID:VERDICT:REASON`, and spaces
separate marks. `keys.js` reads them too.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from http import HTTPStatus

from toolwitness.findings.finding import Finding
from toolwitness.services.findings import judgement
from toolwitness.store.reads.queue import ListedFinding
from toolwitness.web.refusals import Refusal

MAX_DECIDED_TOGETHER = 5000

_MARK = re.compile(r"([0-9a-f]{32}(?:\.[0-9a-f]{32})*):(\S+)")


def write_marks(findings: Iterable[Finding | ListedFinding]) -> str:
    alike = defaultdict(list)
    for finding in findings:
        alike[finding.verdict, finding.reason].append(finding.id)
    return " ".join(f"{'.'.join(ids)}:{judgement(*judged)}" for judged, ids in alike.items())


def read_marks(fields: Iterable[str]) -> dict[str, str]:
    """Return each finding's `judgement` as it was shown, by its id."""
    seen: dict[str, str] = {}
    for text in " ".join(fields).split():
        if not (mark := _MARK.fullmatch(text)):
            raise Refusal(HTTPStatus.BAD_REQUEST, "The form is damaged or out of date. Go back and reload.")
        seen |= dict.fromkeys(mark[1].split("."), mark[2])
    if not seen:
        raise Refusal(HTTPStatus.BAD_REQUEST, "No finding was selected. Go back, and select one or more.")
    if len(seen) > MAX_DECIDED_TOGETHER:
        message = f"At most {MAX_DECIDED_TOGETHER:,} findings can be decided together. Go back, and select fewer."
        raise Refusal(HTTPStatus.BAD_REQUEST, message)
    return seen
