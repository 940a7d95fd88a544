"""`toolwitness check`. It must start quickly, so nothing here may import the store."""

from typing import Any

import click

from toolwitness.cli import options
from toolwitness.cli.inputs import Inputs, allowed_models_option
from toolwitness.cli.reporting import Report, report_options
from toolwitness.errors import FAILED
from toolwitness.masking.masker import Masker


@click.command("check")
@options.paths
@report_options
@allowed_models_option
def command(paths: tuple[str, ...], allowed_models: list[str] | None, **flags: Any) -> None:
    """Judge files and explain what is wrong, with no store.

    A PATH is a file, a folder, or - for standard input. It may hold events, a provider's requests, histories,
    HAR files, OpenTelemetry traces, the logs of Claude Code, Codex or LiteLLM, or a LiteLLM proxy config.

    Exits 0 if all passed, 1 if something is blocked, 3 if nothing is blocked but something is unobservable, and 2 for
    wrong usage or input that was refused.
    """
    report, inputs = Report(flags, paths), Inputs(paths, allowed_models, masker=Masker())
    with inputs.records() as records:
        report.judge(records)
    status = report.finish(inputs.refusals)
    raise SystemExit(FAILED if inputs.refusals else status)
