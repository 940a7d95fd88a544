"""Reading the paths on a command line, with progress and refusals on standard error."""

import gc
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime

import click

from toolwitness.events.record import Record
from toolwitness.events.times import to_micros
from toolwitness.masking.masker import Masker
from toolwitness.readers.configs import ConfigReader
from toolwitness.readers.errors import InputError
from toolwitness.readers.files import read_paths
from toolwitness.readers.labels import with_labels
from toolwitness.terminal import warn

_BYTES_WORTH_PROGRESS = 4 * 1024 * 1024
_ERASE_LINE = "\x1b[K"


def _model_names(ctx: click.Context, param: click.Parameter, lists: tuple[str, ...]) -> list[str] | None:
    """Brackets and quotes are dropped, so that a key's `models` can be pasted as JSON."""
    names = [name for text in lists for part in re.split("[,\n]", text) if (name := part.strip(" \t\r[]'\""))]
    if not all(name.isprintable() for name in names):
        raise click.BadParameter("a name holds a character that is not printable.")
    if lists and not names:
        warn("--allowed-models is empty, which to LiteLLM means that the key may use every model.")
    return names if lists else None


allowed_models_option = click.option(
    "--allowed-models",
    multiple=True,
    callback=_model_names,
    metavar="NAME,...",
    help="The models, access groups and * patterns of the key that a LiteLLM config is checked against. "
    "May be repeated.",
)


@dataclass
class Inputs:
    """Says, once the records are read, whether any input was refused."""

    paths: Sequence[str]
    allowed_models: list[str] | None = None
    refusals: list[str] = field(default_factory=list)
    skipped: int = 0
    masker: Masker | None = None
    labels: dict[str, str] = field(default_factory=dict)

    @contextmanager
    def records(self) -> Iterator[Iterator[Record]]:
        gc.freeze()  # the modules are loaded, and need not be walked again
        configs, now = ConfigReader(self.allowed_models, warn), to_micros(datetime.now(UTC))
        with _progress_line() as progress:
            records = read_paths(
                self.paths,
                now=now,
                refuse=self._refuse,
                progress=progress,
                configs=configs,
                skipped=self._skip,
                masker=self.masker,
            )
            yield with_labels(records, self.labels, self.masker) if self.labels else records
        if self.skipped:
            noun = "span or log record" if self.skipped == 1 else "spans or log records"
            warn(f"Skipped {self.skipped:,} {noun} with no model call or tool call.")
        if self.allowed_models is not None and not configs.seen and not self.refusals:
            warn("--allowed-models had no effect, since no input was a LiteLLM config.")

    def _skip(self, count: int) -> None:
        self.skipped += count

    def _refuse(self, error: InputError) -> None:
        self.refusals.append(str(error))
        warn(f"Error: {error}")


@contextmanager
def _progress_line() -> Iterator[Callable[[int, int | None], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    shown = ""

    def advance(done: int, total: int | None) -> None:
        nonlocal shown
        if (total or done) < _BYTES_WORTH_PROGRESS:
            return
        text = (
            f"Judging {min(done / total, 1):.0%} of {total / 1e6:,.0f} MB" if total else f"Judging {done / 1e6:,.0f} MB"
        )
        if text != shown:
            shown = text
            # The cursor goes back to the start, so that a warning is written over this line.
            print(f"{text}\r", end="", file=sys.stderr, flush=True)

    try:
        yield advance
    finally:
        if shown:
            print(_ERASE_LINE, end="", file=sys.stderr, flush=True)
