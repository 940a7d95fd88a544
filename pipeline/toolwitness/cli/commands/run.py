"""`toolwitness run`."""

import os
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any

import click

from toolwitness.cli import gateways, options
from toolwitness.cli.reporting import Report, report_options
from toolwitness.events.record import Record
from toolwitness.gateway.environments import launch_for
from toolwitness.listening import listen
from toolwitness.masking.masker import credential_masker
from toolwitness.readers.masked import without_credentials
from toolwitness.readers.records import read_record
from toolwitness.services.gate import UNOBSERVABLE
from toolwitness.terminal import warn

_NO_CALLS = (
    "No model call came through the gateway, so nothing was checked. The command may have made none, or may not take "
    "its address from ANTHROPIC_BASE_URL, OPENAI_BASE_URL or GOOGLE_GEMINI_BASE_URL."
)


class _Tapped:
    """The gateway's events, as they come. Only their facts are kept, and only in memory."""

    def __init__(self) -> None:
        self.lines = SimpleQueue[bytes | None]()
        self.count = 0

    def __iter__(self) -> Iterator[Record]:
        while line := self.lines.get():
            record = read_record(line, "", time.time_ns() // 1000)
            self.count += record.type == "model.call"
            record.source = f"model call {self.count + (record.type != 'model.call')}"
            yield without_credentials(record, credential_masker())


@click.command("run", context_settings={"allow_interspersed_args": False})
@click.argument("words", nargs=-1, required=True, metavar="-- COMMAND...")
@click.option("--to", metavar="DESTINATION", help=f"Also keep the record: {gateways.DESTINATIONS}.")
@gateways.mend
@report_options
@options.mask
def command(words: tuple[str, ...], to: str | None, mend: bool, **flags: Any) -> None:
    """Run an agent through a gateway of its own, and explain what is wrong.

    It points the providers' base-URL variables at the gateway. One that is set already becomes the upstream. Nothing is
    kept without --to.

    Exits with the command's status if that failed, 3 if no model call came through, and else as `check` does.
    """
    as_json = flags["as_json"]
    report, calls = Report(flags), _Tapped()
    gateways.prepare(settings := report.settings)

    from toolwitness.gateway.recording import Outlet
    from toolwitness.gateway.running import run_round
    from toolwitness.gateway.server import Gateway, ProjectOutlet

    outlet = Outlet(gateways.exporter_to(to, settings) if to else None, calls.lines.put)
    with listen("127.0.0.1", 0, loopback_only=True) as listener, ThreadPoolExecutor(1) as beside:
        launch = launch_for(words, os.environ, f"http://127.0.0.1:{listener.getsockname()[1]}")
        gateway = Gateway(launch.upstreams, [ProjectOutlet(None, outlet, settings.policy)], mend=mend)
        judging = beside.submit(report.judge, calls)
        try:
            status = run_round(gateway, listener, launch, to_stderr=as_json)
        finally:
            calls.lines.put(None)
        judging.result()
    failures = [f"The command exited with status {status}."] * bool(status) + [_NO_CALLS] * (not calls.count)
    verdict = report.finish(failures)
    for failure in failures:
        warn(failure)
    raise SystemExit(status or (verdict if calls.count else UNOBSERVABLE))
