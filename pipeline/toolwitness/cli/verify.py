"""`toolwitness verify`."""

from collections import Counter
from typing import Any

import click

from toolwitness.cli import options
from toolwitness.cli.settings import load_settings
from toolwitness.cli.storage import opened_store
from toolwitness.cli.terminal import CommandError, counted, say, styled, warn, write_json_lines
from toolwitness.events.values import excerpt
from toolwitness.store.verification import Inconsistency, Verified, verify
from toolwitness.tokenizer import TokenizerError


@click.command("verify")
@options.store
@options.conversations
@click.option("--json", "as_json", is_flag=True, help="Print the differences, one JSON object a line.")
def command(conversations: tuple[str, ...], as_json: bool, **flags: Any) -> None:
    """Check that the store is sound.

    Each original must match its digest, and the findings must follow from the originals. Nothing is written.

    Exits 0 if the store is sound, 1 if anything differs, and 2 if it could not be checked.
    """
    totals: Counter[str] = Counter()
    unseen = set(conversations)
    with opened_store(load_settings(**flags).store) as store:
        try:
            for batch in verify(store.database, conversations):
                unseen -= batch.conversations
                totals.update(_counts(batch))
                _print_faults(batch.faults, as_json)
        except TokenizerError as error:
            raise CommandError(str(error)) from error
    if totals["busy"]:
        warn(
            f"Only digests were checked in {counted(totals['busy'], 'conversation')} that a writer is, or was, in the "
            "middle of. `serve` and `worker` finish those, as does repeating an interrupted import."
        )
    if totals["outdated"] and not as_json:
        say(
            f"An earlier version lacked fields or reasons of {counted(totals['outdated'], 'finding')}. That is no "
            "damage, and `toolwitness replay --apply` adds them."
        )
    if not as_json and (totals["conversation"] or not unseen):
        _print_totals(totals)
    if unseen:
        raise CommandError(f"The store has no conversation {excerpt(min(unseen))!r}.")
    if totals["difference"]:
        raise SystemExit(1)


def _counts(batch: Verified) -> dict[str, int]:
    return {
        "conversation": len(batch.conversations) - batch.busy,
        "event": batch.events,
        "finding": batch.findings,
        "difference": len(batch.faults),
        "reworded": batch.reworded,
        "outdated": batch.outdated,
        "busy": batch.busy,
    }


def _print_faults(faults: list[Inconsistency], as_json: bool) -> None:
    if as_json:
        write_json_lines(fault._asdict() for fault in faults)
        return
    for fault in faults:
        where = f"{fault.id} in {fault.conversation}" if fault.id else fault.conversation
        say(styled(fault.kind, bold=True), styled(f"{where}: {fault.detail}"))


def _print_totals(totals: Counter[str]) -> None:
    checked = ", ".join(counted(totals[noun], noun) for noun in ("conversation", "event", "finding"))
    say(f"Verified {checked}: {counted(totals['difference'], 'difference') if totals['difference'] else 'sound'}.")
    if totals["reworded"]:
        say(f"This version words {counted(totals['reworded'], 'finding')} differently; `replay --apply` updates that.")
