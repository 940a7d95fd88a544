"""`toolwitness serve`. What is slow to load is imported when it runs, so that `--help` does not pay for it."""

from typing import Any

import click
from click.core import ParameterSource

from toolwitness.cli import options
from toolwitness.settings.model import DEFAULT_GRPC_PORT, DEFAULT_PORT


@click.command("serve")
@options.store
@options.memory
@options.host
@click.option(
    "--port",
    type=options.PORT,
    metavar="N",
    default=DEFAULT_PORT,
    show_default=True,
    help="The port to listen on; 0 takes a free one.",
)
@click.option(
    "--grpc-port",
    type=options.PORT,
    metavar="N",
    help=f"The port for OTLP over gRPC; 0 takes a free one. The default is {DEFAULT_GRPC_PORT}, or none with --port.",
)
@click.option(
    "--no-sign-in", is_flag=True, help="Without reviewers' tokens, open the pages to every user of this machine."
)
@options.policy()
@options.mask
@options.kafka
def command(host: str, port: int, grpc_port: int | None, no_sign_in: bool, **flags: Any) -> None:
    """Take events over HTTP and gRPC, and host the review pages.

    Post events to /v1/events, or point an OpenTelemetry exporter at the same address or at the gRPC port. It
    stores and judges them itself; with --kafka it hands them to the events topic, for workers to judge.

    It prints a link that signs you in to the pages. Give others their own tokens with TOOLWITNESS_REVIEWER_TOKENS.
    An address other than loopback needs TOOLWITNESS_INGEST_TOKEN.

    SIGTERM or Ctrl-C finishes what was taken in, and exits 0.
    """
    settings = options.settings(**flags)
    if settings.broker:
        options.refuse_policy(flags)
    by_default = click.get_current_context().get_parameter_source("port") is ParameterSource.DEFAULT
    from toolwitness.server.serve import serve

    serve(settings, host, port, grpc_port=grpc_port, try_grpc=by_default, sign_in=not no_sign_in)
