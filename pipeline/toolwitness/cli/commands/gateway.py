"""`toolwitness gateway`."""

import gc
from ipaddress import ip_address
from typing import Any

import click

from toolwitness.cli import gateways, options
from toolwitness.gateway.upstreams import upstreams_from
from toolwitness.listening import listen
from toolwitness.settings.sources import load_settings
from toolwitness.terminal import warn

DEFAULT_PORT = 4319


@click.command("gateway")
@options.host
@click.option(
    "--port",
    type=options.PORT,
    metavar="N",
    default=DEFAULT_PORT,
    show_default=True,
    help="The port to listen on; 0 takes a free one.",
)
@click.option("--to", required=True, metavar="DESTINATION", help=f"Where the record goes: {gateways.DESTINATIONS}.")
@click.option(
    "--upstream", "upstreams", metavar="NAME=URL", multiple=True, help="Send /NAME/… to this URL. May be repeated."
)
@gateways.mend
@options.policy(waits=False)
@options.mask
def command(host: str, port: int, to: str, upstreams: tuple[str, ...], mend: bool, **flags: Any) -> None:
    """Pass agents' requests on to their providers, and record each model call.

    /NAME/REST goes to that upstream's /REST. anthropic, openai and gemini are built in. --cap and --tokenizer are for
    the results that --mend fits after a context overflow.

    An address other than loopback needs TOOLWITNESS_INGEST_TOKEN, which callers then send as X-Toolwitness-Token.

    SIGTERM or Ctrl-C finishes the streams, delivers the record, and exits 0.
    """
    settings, named = load_settings(**flags), upstreams_from(upstreams)
    gateways.prepare(settings)

    from toolwitness.gateway.recording import Outlet
    from toolwitness.gateway.running import run_until_stopped
    from toolwitness.gateway.server import Gateway

    outlet = Outlet(gateways.exporter_to(to, settings))
    with listen(host, port, loopback_only=not settings.ingest_token) as listener:
        address, port = listener.getsockname()[:2]
        token = None if ip_address(address).is_loopback else settings.ingest_token
        url = f"http://{f'[{address}]' if ':' in address else address}:{port}"
        gc.freeze()
        run_until_stopped(
            Gateway(named, outlet, settings.policy, mend=mend, token=token),
            listener,
            lambda: warn(f"Listening on {url}"),
        )
