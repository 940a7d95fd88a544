"""Finds the command, and decides how the process ends."""

import gc
import os
import sys
import traceback
from difflib import get_close_matches
from importlib import import_module
from keyword import iskeyword
from typing import Any

import click

from toolwitness import __version__
from toolwitness.cli import distribution
from toolwitness.errors import FAILED, UserError
from toolwitness.terminal import escaped

# Each has a module of its name, which holds one `command`.
SECTIONS = {
    "Judge": ("demo", "run", "check", "import", "repair"),
    "Look and review": (
        "problems",
        "findings",
        "search",
        "show",
        "review",
        "compare",
        "caps",
        "extract",
        "export",
        "sql",
        "alerts",
    ),
    "Run": ("serve", "gateway", "worker", "mcp", "init"),
    "Keep": ("replay", "verify", "erase", "backup", "restore"),
    "Prove": ("keygen", "seal", "prove"),
}
COMMANDS = [name for names in SECTIONS.values() for name in names]

# As a shell reports SIGINT and SIGPIPE. Click's own 1 would read as "something was blocked".
INTERRUPTED = 130
PIPE_CLOSED = 141


class _CommandError(click.ClickException):
    """Ends the command with a message and no traceback."""

    exit_code = FAILED

    def __init__(self, error: Exception) -> None:
        super().__init__(escaped(str(error)))


def _load(name: str) -> click.Command:
    command: click.Command = import_module(f"toolwitness.cli.commands.{name}{'_' * iskeyword(name)}").command
    return command


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for name in COMMANDS if distribution.has_command(name)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _load(cmd_name) if cmd_name in self.list_commands(ctx) else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and not ctx.resilient_parsing:
            for near in get_close_matches(args[0].lower(), COMMANDS, 1):
                ctx.fail(f"There is no command {args[0]!r}. Did you mean {near}?")
        if args[0] in COMMANDS and not (distribution.has_command(args[0]) or ctx.resilient_parsing):
            raise UserError(distribution.needs_whole(f"`{args[0]}`"))
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Each command's first sentence, which a narrow terminal wraps where click would cut it."""
        width = max(map(len, COMMANDS))
        for title, names in SECTIONS.items():
            if here := list(filter(distribution.has_command, names)):
                with formatter.section(title):
                    formatter.write_dl([(n.ljust(width), _load(n).get_short_help_str(sys.maxsize)) for n in here])
        if distribution.is_light():
            formatter.write_paragraph()
            formatter.write_text(distribution.needs_whole("Every other command"))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            try:
                return super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except UserError as error:
            raise _CommandError(error) from error
        except KeyboardInterrupt:
            ctx.exit(INTERRUPTED)
        except OSError as error:
            # What is still buffered would fail again, and aloud, when the interpreter exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            if isinstance(error, BrokenPipeError):
                ctx.exit(PIPE_CLOSED)
            raise _CommandError(error) from error


@click.group("toolwitness", cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="%(prog)s %(version)s")
def toolwitness() -> None:
    """The audit trail of an LLM agent: every original kept, every step judged blocked, passed or unobservable.

    To begin, try `toolwitness run -- python agent.py`, or the whole product's `toolwitness demo --serve`.
    `toolwitness COMMAND --help` explains a command. Settings come
    from flags, then TOOLWITNESS_* variables, then ./toolwitness.toml.
    """


def main() -> None:
    # Bulk work makes millions of objects and no cycles, which the collector would otherwise walk again and again.
    # Commands that keep running also collect by the clock: see server/process.py.
    gc.set_threshold(4_000_000, 50, 100)
    # Once glibc has freed a block this large, it reuses smaller ones, where it would map fresh pages for every request.
    bytes(31 * 2**20)
    # chDB takes as long to import pyarrow as to load itself, for an interface that no command uses.
    sys.modules.setdefault("pyarrow", None)  # type: ignore[arg-type]
    try:
        toolwitness(prog_name="toolwitness")
    except Exception:
        # A bug of ours. Python's own status 1 would read as "something was blocked".
        traceback.print_exc()
        sys.exit(FAILED)
    finally:
        gc.freeze()  # or the interpreter would spend a second of its exit freeing them one by one
