"""Masks bytes as they came, without parsing them, so that what cannot be read is masked like everything else."""

import hmac
import re
from collections.abc import Iterator
from functools import cache, partial
from hashlib import shake_256

from toolwitness.events.layout import MessageLayout
from toolwitness.events.masks import SHORTEST, has_token, number_token, word_token
from toolwitness.masking.credentials import credential_edits, credential_tokens, may_hold_credentials
from toolwitness.masking.escapes import ESCAPE, Edit, Unescaped
from toolwitness.masking.patterns import Pattern, patterns_for
from toolwitness.masking.rules import MaskingError, MaskRules
from toolwitness.masking.scanning import Masked, PieceScanner
from toolwitness.masking.values import values_in

_WHITE_SPACE = re.compile(rb"(?:\s|\\++[nrtf])++|\\++")


class Masker:
    """Masks credentials, and whatever else the rules ask for. Threads may share one.

    Raises MaskingError if the rules cannot be used.
    """

    def __init__(self, rules: MaskRules | None = None) -> None:
        self._credentials = PieceScanner(
            credential_edits, lambda text: any(credential_tokens(text)), may_hold_credentials
        )
        self._keyed: PieceScanner | None = None
        self.use(rules or MaskRules())

    def use(self, rules: MaskRules) -> None:
        """Mask by these rules from now on."""
        if not rules.needs_key:
            self._keyed = None
        elif rules.key is None:
            raise MaskingError("Masking needs a key. Set mask_key or TOOLWITNESS_MASK_KEY; try `openssl rand -hex 32`.")
        else:
            edits = partial(_keyed_edits, rules.key.encode(errors="surrogateescape"), patterns_for(rules))
            self._keyed = PieceScanner(edits, partial(has_token, apart=True))
        self.rules = rules

    @property
    def scanned_bytes(self) -> int:
        return max(self._credentials.scanned_bytes, self._keyed.scanned_bytes if self._keyed else 0)

    def mask(self, text: bytes) -> Masked:
        """Both steps below. Masking the result again changes nothing."""
        keyed = self.mask_keyed(text)
        masked = self.mask_credentials(keyed.text)
        return Masked(masked.text, keyed.has_tokens or masked.has_tokens)

    def mask_keyed(self, text: bytes) -> Masked:
        """What could be guessed, and so needs the key. Not even a digest of a text may be kept before this step."""
        return keyed.mask(text) if (keyed := self._keyed) else Masked(text, False)

    def mask_credentials(self, text: bytes, layout: MessageLayout | None = None) -> Masked:
        return self._credentials.mask(text, layout)

    def mask_name(self, name: str) -> str:
        """A conversation, a user or a file, as it stands in a masked event."""
        return self.mask(name.encode(errors="surrogatepass")).text.decode(errors="surrogatepass")


@cache
def credential_masker() -> Masker:
    """One for the process, for whatever has no settings of its own."""
    return Masker()


def _keyed_edits(key: bytes, patterns: list[Pattern], unescaped: Unescaped) -> Iterator[Edit]:
    for start, end, label in values_in(unescaped.text, patterns):
        value, first, last = unescaped.text[start:end], unescaped.raw_offset(start), unescaped.raw_offset(end)
        # White space is no part of a value, since quotes are compared without regard to it.
        letters = b"".join(value.split())
        noise = shake_256(hmac.digest(key, letters, "sha256")).digest(len(value) + SHORTEST)
        if label is None:
            yield first, last, number_token(len(value), noise)
        else:
            yield first, last, _shaped(label, len(letters), noise, unescaped.raw[first:last])


def _shaped(label: bytes, length: int, noise: bytes, raw: bytes) -> bytes:
    """The token, with as many bytes and words as the value, also where its escapes count as text in an outer string.

    Each further word is a star, and the last characters are escaped as the value's were inside an outer string.
    """
    gaps = [gap for gap in _WHITE_SPACE.findall(raw) if not gap.endswith(b"\\")]
    token = word_token(label, length - len(gaps), noise)
    escapes = [escape[:-4] for escape in ESCAPE.findall(raw) if escape[-5:-4] == b"u" and len(escape) > 6][: len(token)]
    plain = len(token) - len(escapes)
    escaped = (b"%b%04x" % pair for pair in zip(escapes, token[plain:], strict=True))
    return b"".join([token[:plain], *escaped, *(gap + b"*" for gap in gaps)])
