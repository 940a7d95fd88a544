"""`toolwitness check`. It must start quickly, so nothing here may import the store."""

import os
from collections import Counter
from pathlib import Path
from typing import Any

import click

from toolwitness.audit.offline import judge_all
from toolwitness.cli import options
from toolwitness.cli.inputs import Inputs, allowed_models_option
from toolwitness.errors import FAILED, UserError
from toolwitness.events.values import counted
from toolwitness.findings.finding import Finding
from toolwitness.findings.policy import Policy
from toolwitness.folders import make_ignored_folder
from toolwitness.masking.masker import Masker
from toolwitness.output.explanations import SHOWN_PER_REASON, Explainer
from toolwitness.output.files import writing
from toolwitness.output.findings import Kind, print_summary
from toolwitness.readers.files import SUFFIXES
from toolwitness.services.baseline import Signature, baseline_json, read_baseline, signature_of
from toolwitness.services.gate import FAIL_ON, QualityGate
from toolwitness.settings.sources import load_settings
from toolwitness.terminal import say, styled, warn, write_json_lines


@click.command("check")
@options.paths
@options.as_json("Print every finding, passes too, one JSON object a line.")
@click.option(
    "--all", "show_all", is_flag=True, help=f"Explain every finding.  [default: {SHOWN_PER_REASON} of each reason]"
)
@click.option(
    "--fail-on",
    type=click.Choice(FAIL_ON, case_sensitive=False),
    default="unobservable",
    show_default=True,
    help="The mildest verdict that makes the exit status other than 0.",
)
@click.option(
    "--ignore",
    "ignored",
    metavar="REASON",
    multiple=True,
    help="Count this reason in the summary, but not in the exit status. May be repeated.",
)
@click.option("--baseline", type=options.FILE, help="Fail only on what this file does not already know.")
@click.option("--write-baseline", type=options.FILE, help="Accept what is found, and write it as a baseline.")
@click.option("--junit", type=options.FILE, help="Also write a JUnit XML report.")
@options.policy(waits=False)
@allowed_models_option
def command(
    paths: tuple[str, ...],
    as_json: bool,
    show_all: bool,
    fail_on: str,
    ignored: tuple[str, ...],
    baseline: Path | None,
    write_baseline: Path | None,
    junit: Path | None,
    allowed_models: list[str] | None,
    **flags: Any,
) -> None:
    """Judge files and explain what is wrong, with no store.

    A PATH is a file, a folder, or - for standard input. It may hold events, a provider's requests, histories,
    OpenTelemetry traces, the logs of Claude Code, Codex or LiteLLM, or a LiteLLM proxy config.

    Exits 0 if all passed, 1 if something is blocked, 3 if nothing is blocked but something is unobservable, and 2 for
    wrong usage or input that was refused.
    """
    if baseline and write_baseline:
        raise click.UsageError("Give --baseline or --write-baseline, not both.")
    _keep_apart(paths, [file for file in (baseline, write_baseline, junit) if file])
    policy = load_settings(**flags).policy
    gate = QualityGate(Counter[Signature](), fail_on, ignored, read_baseline(baseline) if baseline else {})
    inputs, explainer = Inputs(paths, allowed_models, masker=Masker()), Explainer(show_all)
    tally, not_passed = _judge(inputs, policy, gate, explainer if junit or not as_json else None, as_json)
    # A baseline of part of the input would make the rest look new.
    if write_baseline and not inputs.refusals:
        gate.baseline = gate.faults()
        _write(write_baseline, baseline_json(gate.baseline), for_git=True)
        warn(f"Wrote {write_baseline}, which knows {counted(sum(gate.baseline.values()), 'finding')}.")
    if junit:  # before printing, which a closed pipe would end
        from toolwitness.output.junit import junit_xml

        _write(junit, junit_xml(gate, not_passed, explainer, inputs.refusals))
    if not as_json and (tally or not inputs.refusals):
        _print(gate, explainer, tally, not_passed, show_all)
    for warning in gate.unknown_reasons():
        warn(warning)
    raise SystemExit(FAILED if inputs.refusals else gate.status())


def _judge(
    inputs: Inputs, policy: Policy, gate: QualityGate, explainer: Explainer | None, as_json: bool
) -> tuple[Counter[Kind], list[Finding]]:
    """The counts of all findings and, if they are to be explained, those that did not pass."""
    tally, not_passed = Counter[Kind](), []
    with inputs.records() as records:
        for finding in judge_all(explainer.noting_sources(records) if explainer else records, policy):
            tally[finding.verdict, finding.check, finding.reason] += 1
            gate.found[signature_of(finding)] += 1
            if as_json:
                write_json_lines([finding.to_json()])
            if explainer and finding.verdict != "passed":
                not_passed.append(finding)
    return tally, not_passed


def _print(
    gate: QualityGate, explainer: Explainer, tally: Counter[Kind], findings: list[Finding], show_all: bool
) -> None:
    explainer.print(each for each in findings if show_all or not gate.excuse(signature_of(each)))
    print_summary(tally)
    for note in gate.notes():
        say(styled(note))


def _keep_apart(paths: tuple[str, ...], files: list[Path]) -> None:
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
