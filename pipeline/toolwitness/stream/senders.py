"""What each service has sent by OTLP since this process started, and what was made of it."""

import threading
from collections import Counter
from typing import NamedTuple

from toolwitness.readers.otlp.records import ItemSource

_MOST_COUNTS = 1000
_OTHERS = "(others)"
_NOTHING_READ = (
    "None of it is a model call or a tool call. If it runs an agent, instrument its framework or its provider's SDK, "
    "with the GenAI, OpenInference or OpenLLMetry conventions."
)
_NO_MODEL_CALLS = "No model call has come. Add the instrumentation of the provider's SDK, or wrap that SDK."
_UNREADABLE = "Some could not be read. Their findings are listed as unreadable_event."


class SendingService(NamedTuple):
    service: str
    kinds: Counter[str]  # as in ItemSource
    skipped: Counter[str]  # by instrumentation

    @property
    def advice(self) -> str | None:
        if self.kinds["unreadable"]:
            return _UNREADABLE
        if self.kinds["model"]:
            return None
        return _NO_MODEL_CALLS if self.kinds.total() > self.kinds["skipped"] else _NOTHING_READ


class Senders:
    """Safe to use from several threads."""

    def __init__(self) -> None:
        self._counts = Counter[ItemSource]()
        self._lock = threading.Lock()

    def add(self, arrivals: Counter[ItemSource]) -> None:
        with self._lock:
            for arrival, count in arrivals.items():
                has_room = arrival in self._counts or len(self._counts) < _MOST_COUNTS
                self._counts[arrival if has_room else ItemSource(_OTHERS, _OTHERS, arrival.kind)] += count

    def listed(self) -> list[SendingService]:
        """Those that need a change come first."""
        senders: dict[str, SendingService] = {}
        with self._lock:
            for (service, scope, kind), count in self._counts.items():
                sender = senders.setdefault(service, SendingService(service, Counter(), Counter()))
                sender.kinds[kind] += count
                if kind == "skipped":
                    sender.skipped[scope] += count
        return sorted(senders.values(), key=lambda each: (each.advice is None, each.service))
