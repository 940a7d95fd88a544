"""Keys and checkpoints, as c2sp.org/signed-note and c2sp.org/tlog-checkpoint define them.

A private key is written as Go's golang.org/x/mod/sumdb/note writes it, so that tools built on that can read it.
"""

import re
import secrets
from base64 import b64decode, b64encode
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple, Self

from toolwitness.sealing.errors import SealError

_ED25519 = b"\1"
_LARGEST_FILE = 2**20
_NAME = r"[^\s+\x00-\x1f\ud800-\udfff]+"
_KEY = rf"({_NAME})\+([0-9a-f]{{8}})\+([A-Za-z0-9+/]{{44}})"
_TEXT = r"([^\x00-\x1f]+)\n(0|[1-9][0-9]{0,18})\n([A-Za-z0-9+/]{43}=)\n(?:[^\x00-\x1f]+\n)*"
_SIGNATURE = rf"— ({_NAME}) ((?:[A-Za-z0-9+/]{{4}})+(?:[A-Za-z0-9+/]{{2}}==|[A-Za-z0-9+/]{{3}}=)?)\n"


class SignedCheckpoint(NamedTuple):
    origin: str
    size: int
    root: bytes
    note: str  # the whole of it, with its signatures

    @classmethod
    def parse(cls, note: str, where: str) -> Self:
        """Its signatures are not checked."""
        if not (match := re.fullmatch(rf"{_TEXT}\n(?:{_SIGNATURE})+", note)):
            raise SealError(f"{where} is not a checkpoint. Give what `toolwitness seal` printed, whole.")
        return cls(match[1], int(match[2]), b64decode(match[3]), note)

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.parse(_read_text(path) + "\n", str(path))


class VerifierKey(NamedTuple):
    name: str
    public: bytes

    @classmethod
    def parse(cls, text: str) -> Self:
        if match := re.fullmatch(_KEY, text := text.strip()):
            key = cls(match[1], b64decode(match[3])[1:])
            if str(key) == text:
                return key
        # Not quoted, since it may be the private key.
        raise SealError("That is not a verifier key. Give the line that `toolwitness keygen` printed, not its file.")

    @property
    def id(self) -> bytes:
        return sha256(self.name.encode() + b"\n" + _ED25519 + self.public).digest()[:4]

    def __str__(self) -> str:
        return f"{self.name}+{self.id.hex()}+{b64encode(_ED25519 + self.public).decode()}"

    def has_signed(self, checkpoint: SignedCheckpoint) -> bool:
        """Signatures by other keys, such as those of witnesses, are ignored."""
        from cryptography.exceptions import InvalidSignature
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

        text, _, lines = checkpoint.note.rpartition("\n\n")
        signatures = [b64decode(each) for name, each in re.findall(_SIGNATURE, lines) if name == self.name]
        ours = [signature[4:] for signature in signatures if signature[:4] == self.id]
        try:
            for signature in ours:
                Ed25519PublicKey.from_public_bytes(self.public).verify(signature, f"{text}\n".encode())
        except InvalidSignature:
            return False
        return bool(ours) and checkpoint.origin == self.name


class SigningKey:
    """Its name is also the origin of the checkpoints that it signs."""

    def __init__(self, name: str, seed: bytes) -> None:
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

        self._key = Ed25519PrivateKey.from_private_bytes(seed)
        self.verifier = VerifierKey(name, self._key.public_key().public_bytes_raw())

    @classmethod
    def generate(cls, name: str | None = None) -> Self:
        if name is not None and not re.fullmatch(_NAME, name):
            raise SealError("A key's name must have no spaces and no plus, such as audit.example.com/agents.")
        return cls(name or f"toolwitness/{secrets.token_hex(8)}", secrets.token_bytes(32))

    @classmethod
    def read(cls, path: Path) -> Self:
        if match := re.fullmatch(rf"PRIVATE\+KEY\+{_KEY}", text := _read_text(path)):
            key = cls(match[1], b64decode(match[3])[1:])
            if key.secret() == text:
                return key
        raise SealError(f"{path} is not a private key, or is damaged. Name the file that `toolwitness keygen` wrote.")

    def secret(self) -> str:
        encoded = b64encode(_ED25519 + self._key.private_bytes_raw()).decode()
        return f"PRIVATE+KEY+{self.verifier.name}+{self.verifier.id.hex()}+{encoded}"

    def sign(self, size: int, root: bytes) -> SignedCheckpoint:
        name = self.verifier.name
        text = f"{name}\n{size}\n{b64encode(root).decode()}\n"
        signature = b64encode(self.verifier.id + self._key.sign(text.encode())).decode()
        return SignedCheckpoint(name, size, root, f"{text}\n— {name} {signature}\n")


def _read_text(path: Path) -> str:
    """Without the byte order mark, carriage returns and blank ends that an editor may have added."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            return file.read(_LARGEST_FILE).strip()
    except OSError as error:
        raise SealError(f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeError as error:
        raise SealError(f"{path} is not text in UTF-8. Save it in that encoding.") from error
