"""`toolwitness mcp`. What is slow to load is imported when it runs."""

import os
from importlib.util import find_spec

import click

from toolwitness.cli import options
from toolwitness.errors import UserError


@click.command("mcp")
@options.store
@click.option("--url", metavar="URL", help="Ask this `serve`, with the token in TOOLWITNESS_API_KEY.")
def command(store: str | None, url: str | None) -> None:
    """Let a coding assistant read problems, findings and transcripts, over MCP.

    The assistant starts it, and talks to it on standard input and output. It changes nothing. For a project of a
    remote server, end --url with /p/NAME.
    """
    if not find_spec("mcp_types"):
        raise UserError("It needs the MCP SDK: run `pip install '.[mcp]'` at the top of a toolwitness checkout.")
    from toolwitness.mcp.server import server_on
    from toolwitness.mcp.sources import LocalStore, RemoteServe

    if url and (store or options.project_flag()):
        raise click.UsageError(
            "--url cannot be combined with --store or --project. For a project, end it with /p/NAME."
        )
    token = os.environ.get("TOOLWITNESS_API_KEY", "").strip()
    server_on(RemoteServe(url, token) if url else LocalStore(options.settings(store=store).store)).run()
