"""What an auditor needs of Kafka."""

from collections.abc import Collection, Sequence
from typing import Protocol

from toolwitness.events.record import Record


class Partitions(Protocol):
    """The way to the owners of other conversations. What is sent is durable when a call returns."""

    def forward(self, records: Sequence[Record], *, imported: bool) -> bool:
        """False if they cannot be sent, and must be stored from here."""

    def ask_to_refile(self, conversations: Collection[str]) -> None: ...

    def announce(self, conversations: Collection[str]) -> None:
        """Before their findings are written: by then they may have another owner."""
