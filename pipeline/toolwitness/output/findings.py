"""Findings as people read them."""

import shutil
import sys
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

from toolwitness.events.models import Verdict
from toolwitness.events.times import Micros, to_datetime
from toolwitness.events.values import as_text, counted, excerpt
from toolwitness.findings.catalogue import CAUSES, REASONS
from toolwitness.findings.finding import VERDICTS, Finding
from toolwitness.terminal import say, styled

Kind: TypeAlias = tuple[Verdict, str, str]  # verdict, check, reason

SHORT_ID = 12

_COLOURS = {"blocked": "red", "unobservable": "yellow", "passed": "green"}
_POSITIONS = {"call_path": "Call", "result_path": "Result", "path": "Position"}
_ENFORCED = {True: "It was stopped or refused.", False: "It went through all the same."}
_LABEL_WIDTH = 12


def print_finding(finding: Finding, sources: Sequence[str]) -> None:
    """Where it is, what happened and why, and what to do."""
    say(headline(finding))
    print_fields(_explanation(finding, sources))


def print_fields(fields: Iterable[tuple[str, str | None]]) -> None:
    """Labelled lines, wrapped on a terminal only. A field with no text is left out."""
    width = max(shutil.get_terminal_size().columns - _LABEL_WIDTH - 4, 40)
    for label, text in fields:
        if not text:
            continue
        lines = [styled(text)]
        if sys.stdout.isatty():
            lines = textwrap.wrap(lines[0], width, break_long_words=False, break_on_hyphens=False)
        for number, line in enumerate(lines):
            say("", styled(("" if number else label).ljust(_LABEL_WIDTH), dim=True), line)


def print_list(findings: Iterable[Finding]) -> int:
    """Two lines for each finding; returns how many there were."""
    shown = 0
    for finding in findings:
        shown += 1
        say(styled(finding.id[:SHORT_ID], dim=True), clock(finding.time), headline(finding))
        say(" " * SHORT_ID, styled(f"{excerpt(finding.conversation, 80)}:", dim=True), styled(finding.message))
    return shown


def print_summary(tally: Counter[Kind], scope: str = "") -> None:
    """The verdicts apart, then each reason that is not a pass."""
    totals = {verdict: sum(count for kind, count in tally.items() if kind[0] == verdict) for verdict in VERDICTS}
    verdicts = (
        _coloured(f"{count:,} {verdict}", verdict) if count else f"0 {verdict}" for verdict, count in totals.items()
    )
    say(f"{counted(tally.total(), 'finding')}{scope}: {', '.join(verdicts)}")
    width = len(f"{tally.total():,}")
    for (verdict, check, reason), count in sorted(tally.items(), key=lambda row: (row[0][0], -row[1], row[0])):
        if verdict != "passed":
            say("", f"{count:{width},}", _coloured(f"{verdict:12}", verdict), styled(f"{check}/{reason}"))


def headline(finding: Finding) -> str:
    subject = excerpt(finding.subject, 80) + (f" ({excerpt(finding.tool, 80)})" if finding.tool else "")
    parts = [_coloured(finding.verdict, finding.verdict), styled(f"{finding.check}/{finding.reason}", bold=True)]
    marks = finding.enforcement, "resolved" * finding.resolved
    return "  ".join([*parts, styled(subject), *(f"[{mark}]" for mark in marks if mark)])


def clock(time: Micros) -> str:
    return f"{to_datetime(time):%Y-%m-%d %H:%M:%S}Z"


def _explanation(finding: Finding, sources: Sequence[str]) -> Iterator[tuple[str, str | None]]:
    evidence, reason = finding.evidence, REASONS.get((finding.check, finding.reason))
    yield "Where", ", ".join(dict.fromkeys(sources))
    for key, label in _POSITIONS.items():
        yield label, as_text(evidence.get(key) or "")
    named = {"release": finding.release, "environment": finding.environment, "user": finding.user}
    yield from ((name.capitalize(), value and excerpt(value)) for name, value in named.items())
    yield "Labels", ", ".join(f"{excerpt(name, 40)}={excerpt(value, 60)}" for name, value in finding.labels.items())
    yield "What", finding.message or (reason.explanation if reason else None)
    yield "Likely cause", CAUSES.get(as_text(evidence.get("cause")))
    yield "Also", ", ".join(map(as_text, evidence.get("also") or ()))
    yield "Caused by", finding.caused_by and f"finding {finding.caused_by[:SHORT_ID]}"
    yield "Outcome", None if finding.enforced is None else _ENFORCED[finding.enforced]
    yield "Retrying", reason.retry if reason else None
    yield "What to do", finding.action
    yield "Finding", f"{finding.id[:SHORT_ID]} in conversation {excerpt(finding.conversation)}"


def _coloured(text: str, verdict: Verdict) -> str:
    return styled(text, fg=_COLOURS[verdict], bold=verdict == "blocked")


def block_line(block: Finding) -> str:
    where = f"{excerpt(block.subject, 60)} in {excerpt(block.conversation, 60)}"
    return f"{block.id[:SHORT_ID]}: {block.check} {block.reason} of {where}."
