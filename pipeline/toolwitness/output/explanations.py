"""What `check` says of the findings that did not pass. The pytest plugin and the JUnit report say the same."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import redirect_stdout
from io import BytesIO, TextIOWrapper

from toolwitness.audit.traces import is_unnamed
from toolwitness.events.record import Record
from toolwitness.findings.catalogue import LEFT_OUT, REASONS
from toolwitness.findings.finding import Finding
from toolwitness.output.findings import Kind, print_finding
from toolwitness.terminal import say, styled

SHOWN_PER_REASON = 10

_ANY = ""  # in place of the conversation of a span, which is known only once its whole trace has been read


class Explainer:
    """Remembers where events were read, to say so when it explains their findings."""

    def __init__(self, show_all: bool) -> None:
        self._show_all = show_all
        self._sources: dict[tuple[str, str], tuple[bytes, str]] = {}

    def noting_sources(self, records: Iterable[Record]) -> Iterator[Record]:
        for record in records:
            key = _ANY if is_unnamed(record) else record.conversation, record.id
            # Of two events with one id, the one with the lower digest is judged.
            if key not in self._sources or record.digest < self._sources[key][0]:
                self._sources[key] = record.digest, record.source
            yield record

    def print(self, findings: Iterable[Finding]) -> None:
        by_kind: defaultdict[Kind, list[Finding]] = defaultdict(list)
        # Telemetry that is missing for one cause is explained once.
        by_setting: defaultdict[str, list[Finding]] = defaultdict(list)
        for finding in findings:
            if not self._show_all and _names_a_setting(finding):
                by_setting[finding.action].append(finding)
            else:
                by_kind[finding.verdict, finding.check, finding.reason].append(finding)
        # Blocks first, and among them a cause before what it led to, such as the provider's refusal.
        for kind in sorted(by_kind, key=lambda kind: (kind[0], kind[1] == "response", kind)):
            shown = by_kind[kind][: None if self._show_all else SHOWN_PER_REASON]
            for finding in shown:
                self._explain(finding)
            _say_hidden(len(by_kind[kind]) - len(shown), f"of {kind[1]}/{kind[2]}")
        for alike in by_setting.values():
            # A finding of `history` speaks for the whole conversation.
            self._explain(next((finding for finding in alike if finding.check == "history"), alike[0]))
            _say_hidden(len(alike) - 1, "with the same cause")

    def text(self, findings: Iterable[Finding]) -> str:
        """What `print` writes to a pipe."""
        written = BytesIO()
        with redirect_stdout(TextIOWrapper(written)):
            self.print(findings)
            return written.getvalue().decode().rstrip()

    def _explain(self, finding: Finding) -> None:
        keys = ((name, event) for event in finding.events for name in (finding.conversation, _ANY))
        print_finding(finding, [self._sources[key][1] for key in keys if key in self._sources])
        say()


def _names_a_setting(finding: Finding) -> bool:
    reason = REASONS.get((finding.check, finding.reason))
    return finding.reason in LEFT_OUT and reason is not None and finding.action != reason.action


def _say_hidden(count: int, which: str) -> None:
    if count:
        say(styled(f"{count:,} more {which} not shown; --all shows them.", bold=True))
        say()
