"""The `toolwitness` command: one module per subcommand, loaded only when it runs."""

from toolwitness.cli.app import main

__all__ = ["main"]
