"""Finds the command, and decides how the process ends."""

import gc
import os
import sys
import traceback
from importlib import import_module
from typing import Any

import click

from toolwitness.cli.terminal import Failure

# Each module holds one `command`.
COMMANDS = {
    "check": "check",
    "import": "import_",
    "findings": "findings",
    "show": "show",
    "review": "review",
    "export": "export",
    "sql": "sql",
    "alerts": "alerts",
    "repair": "repair",
    "replay": "replay",
    "verify": "verify",
    "erase": "erase",
    "demo": "demo",
    "serve": "serve",
    "worker": "worker",
    "init": "init",
    "backup": "backup",
    "restore": "restore",
}

# As a shell reports SIGINT and SIGPIPE. Click's own 1 would read as "something was blocked".
INTERRUPTED = 130
PIPE_CLOSED = 141


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"toolwitness.cli.{COMMANDS[cmd_name]}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            try:
                return super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except KeyboardInterrupt:
            ctx.exit(INTERRUPTED)
        except OSError as error:
            # What is still buffered would fail again, and aloud, when the interpreter exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            if isinstance(error, BrokenPipeError):
                ctx.exit(PIPE_CLOSED)
            raise Failure(str(error)) from error


@click.group("toolwitness", cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="toolwitness", message="%(prog)s %(version)s")
def toolwitness() -> None:
    """The audit trail of an LLM agent: every original kept, every step judged blocked, passed or unobservable."""


def main() -> None:
    # Bulk work makes millions of objects and no cycles, which the collector would otherwise walk again and again.
    # Commands that keep running also collect by the clock: see running.py.
    gc.set_threshold(4_000_000, 50, 100)
    # chDB takes as long to import pyarrow as to load itself, for an interface that no command uses.
    sys.modules.setdefault("pyarrow", None)  # type: ignore[arg-type]
    try:
        toolwitness(prog_name="toolwitness")
    except Exception:
        # A bug of ours. Python's own status 1 would read as "something was blocked".
        traceback.print_exc()
        sys.exit(Failure.exit_code)
    finally:
        gc.freeze()  # or the interpreter would spend a second of its exit freeing them one by one
