"""The tree against RFC 6962's own definition, and notes as people save them."""

from hashlib import sha256

import pytest

from toolwitness.sealing.errors import SealError
from toolwitness.sealing.merkle import Frontier, inclusion_proofs, is_included
from toolwitness.sealing.notes import SignedCheckpoint, SigningKey, VerifierKey


def tree_hash(leaves):
    if len(leaves) == 1:
        return sha256(b"\0" + leaves[0]).digest()
    split = 1 << (len(leaves) - 1).bit_length() - 1
    return sha256(b"\1" + tree_hash(leaves[:split]) + tree_hash(leaves[split:])).digest()


def test_roots_and_proofs_hold_at_every_size_and_place():
    tree, leaves = Frontier(), []
    for size in range(1, 35):
        leaves.append(b"%d" % size)
        tree.append(leaves[-1])
        assert tree.root() == tree_hash(leaves)
        for place, proof in inclusion_proofs(leaves, range(size)).items():
            assert is_included(leaves[place], place, proof, size, tree.root())
            assert not is_included(leaves[place], place + 1, proof, size, tree.root())
            assert not is_included(leaves[place], place, [*proof, tree.root()], size, tree.root())


def test_a_note_is_read_as_saved_and_holds_only_for_its_key_and_text(tmp_path):
    key, file = SigningKey.generate("example.com/log"), tmp_path / "checkpoint"
    checkpoint = key.sign(7, bytes(32))
    cosigned = f"{checkpoint.note}— example.com/witness {'A' * 104}\n"
    file.write_bytes(f"\ufeff{cosigned}\n".replace("\n", "\r\n").encode())
    assert VerifierKey.parse(str(key.verifier)).has_signed(SignedCheckpoint.read(file))
    assert not key.verifier.has_signed(SignedCheckpoint.parse(checkpoint.note.replace("\n7\n", "\n8\n"), "it"))
    assert not SigningKey.generate("example.com/log").verifier.has_signed(checkpoint)
    with pytest.raises(SealError, match="not a verifier key"):
        VerifierKey.parse(key.secret())
