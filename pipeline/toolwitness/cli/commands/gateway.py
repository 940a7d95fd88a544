"""`toolwitness gateway`."""

import gc
from ipaddress import ip_address
from typing import Any

import click

from toolwitness.cli import gateways, options
from toolwitness.gateway.upstreams import upstreams_from
from toolwitness.listening import listen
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
@options.project
def command(host: str, port: int, to: str, upstreams: tuple[str, ...], mend: bool, **flags: Any) -> None:
    """Pass agents' requests on to their providers, and record each model call.

    /NAME/REST goes to that upstream's /REST. anthropic, openai and gemini are built in. --cap and --tokenizer are for
    the results that --mend fits after a context overflow.

    An address other than loopback needs TOOLWITNESS_INGEST_TOKEN, which callers then send as X-Toolwitness-Token.

    SIGTERM or Ctrl-C finishes the streams, delivers the record, and exits 0.
    """
    settings, named = options.settings(**flags), upstreams_from(upstreams)
    gateways.prepare(settings)

    from toolwitness.gateway.recording import Outlet
    from toolwitness.gateway.running import run_until_stopped
    from toolwitness.gateway.server import Gateway, ProjectOutlet

    projects = [
        ProjectOutlet(each.ingest_token, Outlet(gateways.exporter_to(to, each)), each.policy)
        for each in settings.each_project().values()
        if each is settings or each.ingest_token
    ]
    with listen(host, port, loopback_only=not any(each.token for each in projects)) as listener:
        address, port = listener.getsockname()[:2]
        gateway = Gateway(named, projects, mend=mend, on_loopback=ip_address(address).is_loopback)
        url = f"http://{f'[{address}]' if ':' in address else address}:{port}"
        gc.freeze()
        run_until_stopped(gateway, listener, lambda: warn(f"Listening on {url}"))
