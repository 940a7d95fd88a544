"""`toolwitness check`. It must start quickly, so nothing here may import the store."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import click

from toolwitness.audit.offline import judge_all
from toolwitness.audit.traces import is_unnamed
from toolwitness.cli import options
from toolwitness.cli.inputs import Inputs, allowed_models_option
from toolwitness.cli.report import Kind, print_finding, print_summary
from toolwitness.cli.settings import load_settings
from toolwitness.cli.terminal import CommandError, say, styled, write_json_lines
from toolwitness.events.record import Record
from toolwitness.findings.catalogue import LEFT_OUT, REASONS
from toolwitness.findings.finding import Finding

SHOWN_PER_REASON = 10
BLOCKED, UNOBSERVABLE = 1, 3

_ANY = ""  # in place of the conversation of a span, which is known only once its whole trace has been read


@click.command("check")
@options.paths
@click.option("--json", "as_json", is_flag=True, help="Print every finding, passes too, one JSON object a line.")
@click.option(
    "--all", "show_all", is_flag=True, help=f"Explain every finding.  [default: {SHOWN_PER_REASON} of each reason]"
)
@options.policy(waits=False)
@allowed_models_option
def command(
    paths: tuple[str, ...], as_json: bool, show_all: bool, allowed_models: list[str] | None, **flags: Any
) -> None:
    """Judge files and explain what is wrong, with no store.

    A PATH is a file, a folder, or - for standard input. It may hold events, a provider's requests, histories,
    OpenTelemetry traces, the logs of Claude Code, Codex or LiteLLM, or a LiteLLM proxy config.

    Exits 0 if all passed, 1 if something is blocked, 3 if nothing is blocked but something is unobservable, and 2 for
    wrong usage or input that was refused.
    """
    policy = load_settings(**flags).policy
    inputs, tally = Inputs(paths, allowed_models), Counter[Kind]()
    with inputs.records() as records:
        if as_json:
            write_json_lines(finding.to_json() for finding in _tallied(judge_all(records, policy), tally))
        else:
            report = Report(show_all)
            for finding in _tallied(judge_all(report.noting_sources(records), policy), tally):
                report.add(finding)
    if not as_json and (tally or not inputs.refusals):
        report.print(tally)
    verdicts = {verdict for verdict, _, _ in tally}
    if inputs.refusals:
        raise SystemExit(CommandError.exit_code)
    raise SystemExit(BLOCKED if "blocked" in verdicts else UNOBSERVABLE if "unobservable" in verdicts else 0)


class Report:
    """The findings to explain, and where their events were read."""

    def __init__(self, show_all: bool) -> None:
        self._show_all = show_all
        self._shown: defaultdict[Kind, list[Finding]] = defaultdict(list)
        # Telemetry that is missing for one cause is explained once.
        self._by_setting: dict[str, tuple[Finding, Counter[Kind]]] = {}
        self._sources: dict[tuple[str, str], tuple[bytes, str]] = {}

    def noting_sources(self, records: Iterable[Record]) -> Iterator[Record]:
        for record in records:
            key = _ANY if is_unnamed(record) else record.conversation, record.id
            # Of two events with one id, the one with the lower digest is judged.
            if key not in self._sources or record.digest < self._sources[key][0]:
                self._sources[key] = record.digest, record.source
            yield record

    def add(self, finding: Finding) -> None:
        kind = finding.verdict, finding.check, finding.reason
        if not self._show_all and _names_a_setting(finding):
            first, kinds = self._by_setting.setdefault(finding.action, (finding, Counter()))
            kinds[kind] += 1
            if finding.check == "history" and first.check != "history":  # it speaks for the whole conversation
                self._by_setting[finding.action] = finding, kinds
        elif finding.verdict != "passed":
            alike = self._shown[kind]
            if self._show_all or len(alike) < SHOWN_PER_REASON:
                alike.append(finding)

    def print(self, tally: Counter[Kind]) -> None:
        grouped = sum((kinds for _, kinds in self._by_setting.values()), Counter[Kind]())
        # Blocks first, and among them a cause before what it led to, such as the provider's refusal.
        for kind in sorted(self._shown, key=lambda kind: (kind[0], kind[1] == "response", kind)):
            for finding in self._shown[kind]:
                self._explain(finding)
            _say_hidden(tally[kind] - grouped[kind] - len(self._shown[kind]), f"of {kind[1]}/{kind[2]}")
        for finding, kinds in self._by_setting.values():
            self._explain(finding)
            _say_hidden(kinds.total() - 1, "with the same cause")
        print_summary(tally)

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


def _tallied(findings: Iterable[Finding], tally: Counter[Kind]) -> Iterator[Finding]:
    for finding in findings:
        tally[finding.verdict, finding.check, finding.reason] += 1
        yield finding
