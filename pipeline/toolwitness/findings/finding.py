"""The finding, and its stable id, by which reviews refer to it."""

from collections.abc import Mapping
from hashlib import sha256
from typing import Any, TypeAlias

import orjson
from msgspec import Struct
from msgspec.structs import asdict

from toolwitness.events.models import Verdict
from toolwitness.events.times import Micros, to_rfc3339
from toolwitness.findings.catalogue.headlines import enforcement

Key: TypeAlias = tuple[str | int, ...]

VERDICTS: tuple[Verdict, ...] = ("blocked", "unobservable", "passed")


def finding_id(conversation: str, check: str, key: Key) -> str:
    """The first 128 bits of the SHA-256 of the compact JSON array `[conversation, check, *key]`."""
    return sha256(orjson.dumps((conversation, check, *key))).hexdigest()[:32]


def problem_id(check: str, reason: str, agent: str | None, tool: str | None, cause: str | None) -> str:
    """The first 64 bits of the SHA-256 of these, joined by NUL. The store gives older findings the same in SQL."""
    return sha256("\0".join((check, reason, agent or "", tool or "", cause or "")).encode()).hexdigest()[:16]


class Finding(Struct, gc=False, array_like=True):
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
    release: str | None = None
    environment: str | None = None
    user: str | None = None
    labels: Mapping[str, str] = {}
    problem: str | None = None  # None for a pass

    @property
    def enforcement(self) -> str:
        """Of a block: whether anything stopped it."""
        return enforcement(self.enforced is True, self.enforced is False, 1) if self.verdict == "blocked" else ""

    def to_json(self) -> dict[str, Any]:
        """As `check --json` prints it."""
        return asdict(self) | {"time": to_rfc3339(self.time)}


FINDING_FIELDS = Finding.__struct_fields__
