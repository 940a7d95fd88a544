"""The finding, and its stable id, by which reviews refer to it."""

from dataclasses import dataclass
from hashlib import sha256
from typing import Any, TypeAlias

import orjson

from toolwitness.events.models import Verdict
from toolwitness.events.times import Micros, to_rfc3339

Key: TypeAlias = tuple[str | int, ...]

VERDICTS: tuple[Verdict, ...] = ("blocked", "unobservable", "passed")


def finding_id(conversation: str, check: str, key: Key) -> str:
    """The first 128 bits of the SHA-256 of the compact JSON array `[conversation, check, *key]`."""
    return sha256(orjson.dumps((conversation, check, *key))).hexdigest()[:32]


@dataclass(slots=True)
class Finding:
    id: str
    conversation: str
    check: str
    subject: str
    verdict: Verdict
    reason: str
    enforced: bool | None
    resolved: bool
    time: Micros
    agent: str | None
    tool: str | None
    provider: str | None
    model: str | None
    message: str
    action: str
    events: tuple[str, ...]
    evidence: dict[str, Any]
    caused_by: str | None

    def to_json(self) -> dict[str, Any]:
        """As `check --json` prints it."""
        return {name: getattr(self, name) for name in self.__slots__} | {"time": to_rfc3339(self.time)}
