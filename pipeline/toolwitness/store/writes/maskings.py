"""What a store masks, and has masked. The key itself is never stored."""

from base64 import urlsafe_b64encode
from collections.abc import Sequence
from hashlib import sha256
from typing import NamedTuple

import orjson
from cryptography.fernet import Fernet, InvalidToken

from toolwitness.events.times import Micros
from toolwitness.masking.rules import KEYED_KINDS, MaskRules
from toolwitness.store.engine.database import Database, insert_rows


class StoredMasking(NamedTuple):
    time: Micros = 0
    kinds: Sequence[str] = ()
    has_patterns: bool = False
    patterns: str = ""  # encrypted, since a pattern may spell out what it hides

    @property
    def needs_key(self) -> bool:
        return bool(self.kinds or self.has_patterns)

    def rules(self, key: str | None) -> MaskRules | None:
        """None if they need another key."""
        if self.needs_key and key is None:
            return None
        try:
            patterns = orjson.loads(_cipher(key).decrypt(self.patterns)) if self.patterns and key else {}
        except InvalidToken:
            return None
        return MaskRules(tuple(self.kinds), patterns, key)


# Format 17 noted which originals it had masked, but not by which kinds or key.
UNRECORDED = StoredMasking(kinds=KEYED_KINDS)


def maskings_of(database: Database) -> list[StoredMasking]:
    """The oldest first. Empty until something has been written."""
    query = f"SELECT {', '.join(StoredMasking._fields)} FROM stored_maskings FINAL ORDER BY time"
    if found := list(map(StoredMasking._make, database.rows(query))):
        return found
    return [UNRECORDED] if list(database.rows("SELECT 1 FROM stored_events WHERE masked LIMIT 1")) else []


def save_masking(database: Database, rules: MaskRules, earlier: Sequence[StoredMasking], now: Micros) -> None:
    patterns = _cipher(rules.key).encrypt(orjson.dumps(rules.patterns)) if rules.needs_key and rules.key else b""
    time = max([now, *(each.time + 1 for each in earlier)])
    new = StoredMasking(time, rules.kinds, bool(rules.patterns), patterns.decode())
    insert_rows(database, "stored_maskings", [each._asdict() for each in (*earlier[-1:], new)])


def _cipher(key: str) -> Fernet:
    return Fernet(urlsafe_b64encode(sha256(b"mask_patterns " + key.encode(errors="surrogateescape")).digest()))
