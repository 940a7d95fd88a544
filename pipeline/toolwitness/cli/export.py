"""`toolwitness export`."""

import codecs
import csv
import io
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
import orjson

from toolwitness.cli import findings, options
from toolwitness.cli.settings import load_settings
from toolwitness.cli.storage import opened_store
from toolwitness.cli.terminal import Failure, write_bytes
from toolwitness.findings.finding import Finding
from toolwitness.store.database import Database
from toolwitness.store.exports import Reviewed, as_parquet, select_reviewed
from toolwitness.store.queries import FindingFilter

FORMATS = ("jsonl", "csv", "parquet")

_FINDING_COLUMNS = (*Finding.__slots__, "withdrawn", "outcome")
_REVIEW_COLUMNS = {"reviewer": "reviewer", "reviewed_at": "time"} | {key: key for key in ("decision", "note", "stale")}
# Spreadsheets look past blanks for a formula, and East Asian ones take the full-width signs too.
_FORMULA = re.compile(r"[\t\r\n]|[\s\x00-\x1f\ufeff]*[-=+@－＝＋＠]")


@click.command("export")
@options.store
@click.option(
    "--format", type=click.Choice(FORMATS, case_sensitive=False), help="[default: as --output ends, else jsonl]"
)
@click.option(
    "--output", type=click.Path(dir_okay=False, path_type=Path), metavar="FILE", help="[default: standard output]"
)
@findings.filters
def command(store: str | None, format: str | None, output: Path | None, **filters: Any) -> None:
    """Write findings with their reviews, newest first. With no filter it writes all, passes too."""
    output = None if output == Path("-") else output
    suffix = output.suffix[1:].lower() if output else ""
    format = format or (suffix if suffix in FORMATS else "jsonl")
    if format == "parquet" and output is None and sys.stdout.isatty():
        raise click.UsageError("Parquet is not text. Name a file with --output.")
    with opened_store(load_settings(store=store).store) as opened:
        chunks = _encoded(opened.database, FindingFilter(**filters), format)
        if output is None:
            write_bytes(chunks)
        else:
            _save(chunks, output)


def _encoded(database: Database, wanted: FindingFilter, format: str) -> Iterator[bytes]:
    if format == "parquet":
        return as_parquet(database, wanted)
    reviewed = select_reviewed(database, wanted)
    if format == "csv":
        return _as_csv(reviewed)
    return (orjson.dumps(each.to_json(), option=orjson.OPT_APPEND_NEWLINE) for each in reviewed)


def _as_csv(reviewed: Iterable[Reviewed]) -> Iterator[bytes]:
    """A row for each review, and one for a finding that has none."""
    yield codecs.BOM_UTF8 + _line([*_FINDING_COLUMNS, *_REVIEW_COLUMNS])  # without the mark, Excel garbles Korean
    for each in map(Reviewed.to_json, reviewed):
        for review in each["reviews"] or [{}]:
            yield _line([*map(each.get, _FINDING_COLUMNS), *map(review.get, _REVIEW_COLUMNS.values())])


def _line(values: Iterable[object]) -> bytes:
    cells = ("" if each is None else each if isinstance(each, str) else orjson.dumps(each).decode() for each in values)
    line = io.StringIO()
    csv.writer(line, quoting=csv.QUOTE_ALL).writerow(f"'{cell}" if _FORMULA.match(cell) else cell for cell in cells)
    return line.getvalue().encode()


def _save(chunks: Iterable[bytes], path: Path) -> None:
    """An export that fails leaves the earlier file as it was."""
    try:
        if path.exists() and not path.is_file():  # a pipe or a device
            _write(chunks, path)
            return
        target = path.resolve()
        with TemporaryDirectory(prefix=".export-", dir=target.parent) as folder:
            draft = Path(folder, target.name)
            draft.touch(0o600)  # as private as the store
            _write(chunks, draft)
            draft.replace(target)
    except OSError as error:
        raise Failure(f"{path} cannot be written: {error.strerror}. Name another file with --output.") from error


def _write(chunks: Iterable[bytes], path: Path) -> None:
    with path.open("wb") as file:
        file.writelines(chunks)
