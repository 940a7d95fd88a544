"""Judging with no store, and saying what was found, for `check` and `run`."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import click

from toolwitness.audit.offline import judge_all
from toolwitness.cli import options
from toolwitness.errors import UserError
from toolwitness.events.record import Record
from toolwitness.events.values import counted
from toolwitness.findings.finding import Finding
from toolwitness.folders import make_ignored_folder
from toolwitness.output.explanations import SHOWN_PER_REASON, Explainer
from toolwitness.output.files import writing
from toolwitness.output.findings import Kind, print_summary
from toolwitness.readers.files import SUFFIXES
from toolwitness.services.baseline import Signature, baseline_json, read_baseline, signature_of
from toolwitness.services.gate import FAIL_ON, QualityGate
from toolwitness.terminal import say, styled, warn, write_json_lines

report_options = options.together(
    options.as_json("Print every finding, passes too, one JSON object a line."),
    click.option(
        "--all", "show_all", is_flag=True, help=f"Explain every finding.  [default: {SHOWN_PER_REASON} of each reason]"
    ),
    click.option(
        "--fail-on",
        type=click.Choice(FAIL_ON, case_sensitive=False),
        default="unobservable",
        show_default=True,
        help="The mildest verdict that makes the exit status other than 0.",
    ),
    click.option(
        "--ignore",
        "ignored",
        metavar="REASON",
        multiple=True,
        help="Count this reason in the summary, but not in the exit status. May be repeated.",
    ),
    click.option("--baseline", type=options.FILE, help="Fail only on what this file does not already know."),
    click.option("--write-baseline", type=options.FILE, help="Accept what is found, and write it as a baseline."),
    click.option("--junit", type=options.FILE, help="Also write a JUnit XML report."),
    options.policy(waits=False),
    options.project,
)


class Report:
    def __init__(self, flags: dict[str, Any], paths: Sequence[str] = ()) -> None:
        """`flags` are those of `report_options`, and other settings'. `paths` are what will be judged."""
        self._as_json, self._show_all = flags.pop("as_json"), flags.pop("show_all")
        baseline, self._new_baseline, self._junit = map(flags.pop, ("baseline", "write_baseline", "junit"))
        if baseline and self._new_baseline:
            raise click.UsageError("Give --baseline or --write-baseline, not both.")
        _keep_apart(paths, [file for file in (baseline, self._new_baseline, self._junit) if file])
        fail_on, ignored = flags.pop("fail_on"), flags.pop("ignored")
        self.settings = options.settings(**flags)
        self._gate = QualityGate(Counter[Signature](), fail_on, ignored, read_baseline(baseline) if baseline else {})
        self._explainer, self._tally, self._not_passed = Explainer(self._show_all), Counter[Kind](), list[Finding]()

    def judge(self, records: Iterable[Record]) -> None:
        """With --json, it prints each finding once the records have ended."""
        is_explained = self._junit or not self._as_json
        for finding in judge_all(
            self._explainer.noting_sources(records) if is_explained else records, self.settings.policy
        ):
            self._tally[finding.verdict, finding.check, finding.reason] += 1
            self._gate.found[signature_of(finding)] += 1
            if self._as_json:
                write_json_lines([finding.to_json()])
            if is_explained and finding.verdict != "passed":
                self._not_passed.append(finding)

    def finish(self, failures: Sequence[str]) -> int:
        """Print and write the rest, and return the gate's status. `failures` say why it has not seen everything."""
        gate, explainer = self._gate, self._explainer
        # A baseline of part of the input would make the rest look new.
        if self._new_baseline and not failures:
            gate.baseline = gate.faults()
            _write(self._new_baseline, baseline_json(gate.baseline), for_git=True)
            warn(f"Wrote {self._new_baseline}, which knows {counted(sum(gate.baseline.values()), 'finding')}.")
        if self._junit:  # before printing, which a closed pipe would end
            from toolwitness.output.junit import junit_xml

            _write(self._junit, junit_xml(gate, self._not_passed, explainer, failures))
        if not self._as_json and (self._tally or not failures):
            explainer.print(each for each in self._not_passed if self._show_all or not gate.excuse(signature_of(each)))
            print_summary(self._tally)
            for note in gate.notes():
                say(styled(note))
        for warning in gate.unknown_reasons():
            warn(warning)
        return gate.status()


def _keep_apart(paths: Sequence[str], files: list[Path]) -> None:
    """A report must not replace an input or a baseline, nor be read as input by the next run."""
    places = [Path(os.path.realpath(file)) for file in files]
    if len(set(places)) < len(places):
        raise click.UsageError("The baseline and the JUnit report need a file each.")
    inputs = [Path(os.path.realpath(path)) for path in paths if path != "-"] if files else []
    for file, place in zip(files, places, strict=True):
        for path in filter(place.is_relative_to, inputs):
            hidden = any(part.startswith(".") for part in place.relative_to(path).parts)
            if place == path or (place.name.lower().endswith(SUFFIXES) and not hidden):
                raise UserError(f"{file} would be among the input. Keep it outside what is checked.")


def _write(path: Path, content: bytes, *, for_git: bool = False) -> None:
    """With ordinary permissions, since CI often collects its reports as another user."""
    with writing(path):
        if for_git:
            path.parent.mkdir(parents=True, exist_ok=True)
        else:
            make_ignored_folder(path.parent)
        path.write_bytes(content)
