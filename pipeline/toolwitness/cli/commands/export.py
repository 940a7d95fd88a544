"""`toolwitness export`."""

import codecs
import csv
import io
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import click
import orjson

from toolwitness.cli import options
from toolwitness.cli.filters import filters, wanted_by
from toolwitness.output.files import save
from toolwitness.services.stores import calling
from toolwitness.store.engine.database import Database
from toolwitness.store.reads.exports import FIRST_COLUMNS, LAST_COLUMNS, Reviewed, as_parquet, select_reviewed
from toolwitness.store.reads.filters import FindingFilter
from toolwitness.terminal import write_bytes

FORMATS = ("jsonl", "csv", "parquet")

_FINDING_COLUMNS = (*FIRST_COLUMNS, "withdrawn", "outcome")
_REVIEW_COLUMNS = {"reviewer": "reviewer", "reviewed_at": "time"} | {key: key for key in ("decision", "note", "stale")}
# Spreadsheets look past blanks for a formula, and East Asian ones take the full-width signs too.
_FORMULA = re.compile(r"[\t\r\n]|[\s\x00-\x1f\ufeff]*[-=+@－＝＋＠]")


@click.command("export")
@options.store
@click.option(
    "--format",
    type=click.Choice(FORMATS, case_sensitive=False),
    metavar="NAME",
    help=f"{options.one_of(FORMATS)}.  [default: the ending of --output, else jsonl]",
)
@click.option(
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    metavar="FILE",
    help="The file to write or replace.  [default: standard output]",
)
@filters
def command(store: str | None, format: str | None, output: Path | None, **filters: Any) -> None:
    """Write findings with their reviews, for other tools.

    With no filter it writes all, passes too, newest first. Repeat a filter to match any of its values.
    """
    output = None if output == Path("-") else output
    format = format or _format_of(output)
    if format == "parquet" and output is None and sys.stdout.isatty():
        raise click.UsageError("Parquet is not text. Name a file with --output.")
    with calling(options.settings(store=store).store) as caller:
        chunks = _encoded(caller.database, wanted_by(filters, caller), format)
        if output is None:
            write_bytes(chunks)
            return
        save(chunks, output)


def _format_of(output: Path | None) -> str:
    """A name such as blocks.xlsx or blocks.csv.gz must not quietly get JSON Lines."""
    ending = output.suffix[1:].lower() if output else ""
    if ending in ("", "ndjson"):
        return "jsonl"
    if ending not in FORMATS:
        raise click.UsageError(f"--output must end in {options.one_of(FORMATS)}, unless --format names one of those.")
    return ending


def _encoded(database: Database, wanted: FindingFilter, format: str) -> Iterator[bytes]:
    if format == "parquet":
        return as_parquet(database, wanted)
    reviewed = select_reviewed(database, wanted)
    if format == "csv":
        return _as_csv(reviewed)
    return (orjson.dumps(each.to_json(), option=orjson.OPT_APPEND_NEWLINE) for each in reviewed)


def _as_csv(reviewed: Iterable[Reviewed]) -> Iterator[bytes]:
    """A row for each review, and one for a finding that has none."""
    # Without the mark, Excel garbles Korean.
    yield codecs.BOM_UTF8 + _line([*_FINDING_COLUMNS, *_REVIEW_COLUMNS, *LAST_COLUMNS])
    for each in map(Reviewed.to_json, reviewed):
        for review in each["reviews"] or [{}]:
            decided = map(review.get, _REVIEW_COLUMNS.values())
            yield _line([*map(each.get, _FINDING_COLUMNS), *decided, *map(each.get, LAST_COLUMNS)])


def _line(values: Iterable[object]) -> bytes:
    cells = ("" if each is None else each if isinstance(each, str) else orjson.dumps(each).decode() for each in values)
    line = io.StringIO()
    csv.writer(line, quoting=csv.QUOTE_ALL).writerow(f"'{cell}" if _FORMULA.match(cell) else cell for cell in cells)
    return line.getvalue().encode()
