"""`toolwitness repair`. A file needs no store, so that is imported only for a conversation."""

import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from difflib import unified_diff
from itertools import takewhile
from operator import eq
from pathlib import Path
from typing import Any

import click

from toolwitness.cli import distribution, options
from toolwitness.cli.inputs import Inputs
from toolwitness.errors import FAILED, UserError
from toolwitness.events.masks import token_spans
from toolwitness.events.record import Record
from toolwitness.events.values import counted, digest_of, excerpt
from toolwitness.masking.masker import credential_masker
from toolwitness.output.files import is_stream, save, writing
from toolwitness.repair import RepairResult
from toolwitness.services.gate import BLOCKED, UNOBSERVABLE
from toolwitness.services.repairing import Chosen, RepairedCopy, choose, repaired_copy
from toolwitness.terminal import say, styled, warn, write_bytes

_STANDARD = "-"
_WIDEST_LINE = 400
_MOST_DIFFED_LINES = 20_000  # the time that a diff takes can grow with the square of this
_CONTEXT = 3
_LINE_NUMBER = re.compile(r"(?<=[-+])\d+")
_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@click.command("repair")
@click.argument("name", metavar="FILE|CONVERSATION")
@click.option(
    "--output", metavar="FILE", help="Where the copy goes; - is standard output.  [default: NAME.repaired.json]"
)
@click.option("--force", is_flag=True, help="Replace the output file if it exists. The input is never replaced.")
@click.option("--thread", metavar="NAME", help="Whose history to take, where a conversation has several.")
@options.store
def command(name: str, output: str | None, force: bool, thread: str | None, store: str | None) -> None:
    """Write a replayable copy of a history, and show what changed.

    It takes a file, - for standard input, or the latest history of a stored conversation.

    Exits 0 if the copy has no block left, 1 if one could not be mended, 3 if none is left but something is
    unobservable, and 2 for wrong usage or input that was refused.
    """
    is_file = name == _STANDARD or os.path.lexists(name)
    records = _read_file(name) if is_file else _read_conversation(name, store)
    unreadable = [record for record in records if record.error]
    for record in unreadable:
        warn(f"{record.source} is not in the copy: {record.error and record.error.detail}")
    histories = choose(records, thread, each_record=is_file)
    if not histories:
        where = "" if thread is None else f" in the thread {thread!r}"
        raise UserError(f"{excerpt(name)} holds no request or list of messages{where}, so there is nothing to repair.")
    copy = repaired_copy(histories)
    if output is None:
        output = _STANDARD if name == _STANDARD else _default_output(name, is_file, copy.in_lines)
    # The escape that this handler writes for half a surrogate pair is also JSON's.
    _write(copy.text.encode(errors="backslashreplace"), output, name if is_file else None, force)
    if not is_file and any(token_spans(copy.text.encode(errors="replace"), apart=True)):
        warn("The store masked values in this history, so the copy has tokens in their place.")
    if credential_masker().mask_name(copy.text) != copy.text:
        warn("The copy still holds credentials, since a repair changes no content. `toolwitness check` names them.")
    _report(copy, output)
    raise SystemExit(BLOCKED if copy.blocks_left else UNOBSERVABLE if unreadable or copy.has_unobservable else 0)


def _report(copy: RepairedCopy, output: str) -> None:
    with redirect_stdout(sys.stderr if output == _STANDARD else sys.stdout):
        for chosen, repair, before, after in copy.histories:
            _print_repair(chosen, repair, _diff(before, after, chosen.record.source, output))
        edits = sum(len(each.repair.edits) for each in copy.histories)
        target = "standard output" if output == _STANDARD else output
        say(styled(f"Wrote {target}: {counted(edits, 'edit')}, {counted(copy.blocks_left, 'block')} left.", bold=True))
        sys.stdout.flush()


def _read_file(name: str) -> list[Record]:
    if Path(name).is_dir():
        raise UserError(f"{name} is a folder. Name one file, or a stored conversation.")
    inputs = Inputs([name])
    with inputs.records() as records:
        read = list(records)
    if inputs.refusals:
        raise SystemExit(FAILED)
    return read


def _read_conversation(name: str, store: str | None) -> list[Record]:
    if distribution.is_light():
        raise UserError(f"There is no file {excerpt(name)!r}. {distribution.needs_whole('A stored conversation')}")
    from toolwitness.store import open_store
    from toolwitness.store.reads.findings import select_records

    location = options.settings(store=store).store
    try:
        with open_store(location) as opened:
            if records := list(select_records(opened.database, name)):
                return records
            cause = f"The store {opened.database.name} has no such conversation; `toolwitness findings` lists them."
    except UserError as failure:
        cause = str(failure)
    raise UserError(f"There is no file {excerpt(name)!r}. {cause}")


def _default_output(name: str, is_file: bool, in_lines: bool) -> str:
    if is_file:
        stem = str(Path(name.removesuffix(".gz")).with_suffix(""))
    else:  # an agent chose this name, so it must not choose the folder
        stem = "".join(letter if letter.isalnum() or letter in "-_" else "_" for letter in name[:50])
        stem += "" if stem == name else f"-{digest_of(name)[:8]}"
    return f"{stem}.repaired.json{'l' * in_lines}"


def _write(copy: bytes, output: str, source: str | None, force: bool) -> None:
    if output == _STANDARD:
        write_bytes([copy])
        return
    path = Path(output)
    with writing(output):
        if source is not None and path.exists() and _is_input(path, source):
            raise UserError(f"{output} is the input, which is never overwritten. Give --output another path.")
        if os.path.lexists(path) and not (force or is_stream(path) or path.is_dir()):
            raise UserError(f"{output} exists. Give --output another path, or --force to replace it.")
        save([copy], path)


def _is_input(path: Path, source: str) -> bool:
    if source != _STANDARD:
        return path.samefile(source)
    try:
        return os.path.samestat(path.stat(), os.fstat(sys.stdin.fileno()))
    except OSError:
        return False  # standard input is not a file


def _diff(before: Any, after: Any, old_name: str, new_name: str) -> Iterator[str]:
    old, new = (
        credential_masker().mask_name(json.dumps(each, ensure_ascii=False, indent=2)).split("\n")
        for each in (before, after)
    )
    start = _shared(old, new)
    end = _shared(old[start:][::-1], new[start:][::-1])
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    if len(old) > _MOST_DIFFED_LINES:
        yield f"The edits span more than {_MOST_DIFFED_LINES:,} lines, so they are listed without a diff."
        return
    for line in unified_diff(old, new, old_name, new_name, n=_CONTEXT, lineterm=""):
        yield _LINE_NUMBER.sub(lambda number: str(int(number[0]) + start), line) if line.startswith("@@") else line


def _shared(old: list[str], new: list[str]) -> int:
    """How many lines at the start of both a diff need not see."""
    equal = sum(1 for _ in takewhile(bool, map(eq, old, new)))
    return max(equal - 2 * _CONTEXT, 0)


def _print_repair(chosen: Chosen, repair: RepairResult, diff: Iterator[str]) -> None:
    if not (repair.edits or repair.unmended or repair.unobservable):
        return
    say(styled(f"{chosen.record.source} ({repair.dialect})", bold=True))
    for line in diff if repair.edits else ():
        say(styled(excerpt(line, _WIDEST_LINE), fg=_COLOURS.get(line[:1])))
    for edit in repair.edits:
        call = f" [{excerpt(edit.call_id, 100)}]" if edit.call_id else ""
        say(styled(edit.action, bold=True), styled(f"{edit.path}{call}: {edit.detail}"))
    for left in repair.unmended:
        say(styled("not mended", fg="red", bold=True), styled(f"{left.check}/{left.reason} at {left.path}: {left.why}"))
    for label, notes in (("warning", repair.warnings), ("unobservable", repair.unobservable)):
        for note in notes:
            say(styled(label, fg="yellow", bold=True), styled(note))
    say()
