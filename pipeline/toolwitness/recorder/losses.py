"""Counts the events that the recorder lost, and reports them as `check.result` events."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from toolwitness.events.losses import LOSS_CHECK, LOSS_REASON

logger = logging.getLogger("toolwitness.recorder")

_MAX_CONVERSATIONS = 2000
_CATCH_ALL = ("toolwitness-recorder", None)


class Losses:
    def __init__(self, new_id: Callable[[], str]) -> None:
        self._new_id = new_id
        self._lock = threading.RLock()
        self._lost: dict[tuple[str, str | None], Counter[str]] = {}

    def __bool__(self) -> bool:
        return bool(self._lost)

    def add(self, event: Mapping[str, Any], why: str) -> None:
        conversation, agent = event.get("conversation"), event.get("agent")
        if (event.get("name"), event.get("reason")) == (LOSS_CHECK, LOSS_REASON):
            if conversation == _CATCH_ALL[0]:  # otherwise each lost report would cause another, without end
                return
            conversation, why = None, f"it reported a loss, and {why}"
        where = (str(conversation), agent if isinstance(agent, str) else None)
        with self._lock:
            is_first = not self._lost
            if not isinstance(conversation, str | int) or (
                where not in self._lost and len(self._lost) >= _MAX_CONVERSATIONS
            ):
                where = _CATCH_ALL
            self._lost.setdefault(where, Counter())[why] += 1
        if is_first:  # outside the lock, since a logging handler may record
            logger.warning("An event was lost, because %s. Losses are reported as unobservable findings.", why)

    def take(self) -> list[dict[str, Any]]:
        with self._lock:
            lost, self._lost = self._lost, {}
        report = {
            "type": "check.result",
            "time": time.time(),
            "name": LOSS_CHECK,
            "verdict": "unobservable",
            "reason": LOSS_REASON,
        }
        return [
            report | {"id": self._new_id(), "conversation": conversation, "agent": agent, **_describe(causes)}
            for (conversation, agent), causes in lost.items()
        ]


def anonymous(report: dict[str, Any]) -> dict[str, Any]:
    return report | dict(zip(("conversation", "agent"), _CATCH_ALL, strict=True))


def _describe(causes: Counter[str]) -> dict[str, str]:
    detail = "; ".join(f"{count:,} lost because {why}" for why, count in causes.items())
    return {"subject": f"{causes.total():,} of its events", "detail": detail}
