"""`toolwitness verify`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from toolwitness.cli import options
from toolwitness.errors import UserError
from toolwitness.events.values import counted, excerpt
from toolwitness.output.verification import VerifyReport, describe, print_faults
from toolwitness.sealing.comparison import SealComparison
from toolwitness.sealing.notes import SignedCheckpoint, VerifierKey
from toolwitness.sealing.proofs import ConversationProof, check_proof
from toolwitness.sealing.tree import CheckedLog
from toolwitness.store import open_store
from toolwitness.store.maintenance.verification import Inconsistency, Verified, verify
from toolwitness.terminal import say, styled

_NO_CHECKPOINT = (
    "No checkpoint was given, so nothing is sealed here: this shows only that the store agrees with itself. "
    "Removals and edits show with --checkpoint."
)


@click.command("verify")
@options.store
@options.conversations
@click.option(
    "--checkpoint",
    "files",
    type=options.FILE,
    multiple=True,
    metavar="FILE",
    help="Also check that the store extends this checkpoint. May be repeated.",
)
@click.option("--proof", type=options.FILE, metavar="FILE", help="Check a file from `prove` instead of a store.")
@click.option("--verifier", metavar="KEY", help="The verifier key that `keygen` printed.")
@options.as_json("Print the differences, one JSON object a line.")
def command(
    conversations: tuple[str, ...],
    files: tuple[Path, ...],
    proof: Path | None,
    verifier: str | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Check the store against itself, and against a checkpoint.

    Each original must match its digest, and findings and messages must follow from the originals. With a checkpoint,
    nothing that was sealed may have been changed, removed or slipped in. Nothing is written.

    Exits 0 if nothing differs, 1 if anything does, and 2 if it could not be checked.
    """
    if bool(files or proof) != (verifier is not None):
        raise click.UsageError("Give --verifier together with --checkpoint or --proof.")
    if proof and (files or conversations):
        raise click.UsageError("A proof holds its own checkpoint and conversation. Give --proof with --verifier alone.")
    key = None if verifier is None else VerifierKey.parse(verifier)
    if proof and key:
        differences = _verify_proof(proof, key, as_json)
    else:
        checkpoints = [_signed(SignedCheckpoint.read(file), key, file, as_json) for file in files if key]
        differences = _verify_store(options.one_project(**flags).store, conversations, checkpoints, key, as_json)
    if differences:
        raise SystemExit(1)


def _signed(checkpoint: SignedCheckpoint, key: VerifierKey, file: Path, as_json: bool) -> SignedCheckpoint:
    if not key.has_signed(checkpoint):
        detail = f"The checkpoint in {file} is not signed by this key: it was changed, or is another key's."
        print_faults([Inconsistency("signature", "", None, detail)], as_json)
        raise SystemExit(1)
    return checkpoint


def _verify_proof(file: Path, key: VerifierKey, as_json: bool) -> int:
    proof = ConversationProof.from_json(file.read_bytes(), str(file))
    checkpoint = _signed(SignedCheckpoint.parse(proof.checkpoint, f"The note in {file}"), key, file, as_json)
    print_faults(faults := list(check_proof(proof, checkpoint)), as_json)
    if not as_json:
        held = " and ".join(counted(proof.counts()[noun], noun) for noun in ("event", "review"))
        outcome = counted(len(faults), "difference") if faults else "sound"
        say(styled(f"Verified {held} of {proof.conversation}, in a log of size {checkpoint.size:,}: {outcome}."))
    return len(faults)


def _verify_store(
    location: str,
    conversations: Sequence[str],
    checkpoints: Sequence[SignedCheckpoint],
    key: VerifierKey | None,
    as_json: bool,
) -> int:
    report, unseen = VerifyReport(as_json), set(conversations)
    with open_store(location) as store:
        batches, notes = verify(store.database, conversations), [_NO_CHECKPOINT]
        if key:
            log = CheckedLog(store.database, checkpoints, key)
            comparison = SealComparison(store.database, log, min(each.size for each in checkpoints), conversations)
            report.add(Verified(faults=(faults := comparison.run())))
            unseen -= {fault.conversation for fault in faults}
            notes, last_seal = list(describe(comparison)), log.sealed_before(log.size)
            if not log.faults:
                notes.append(f"The log extends the checkpoint of size {max(each.size for each in checkpoints):,}.")
            batches = verify(store.database, conversations, sealed=comparison.judgements, last_seal=last_seal)
        for batch in batches:
            unseen -= batch.conversations
            report.add(batch)
    if report.totals["conversation"] or not unseen:
        report.print(notes, "sound" if key else "consistent")
    if unseen:
        raise UserError(f"The store has no conversation {excerpt(min(unseen))!r}.")
    return report.totals["difference"]
