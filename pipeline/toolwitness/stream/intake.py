"""What the HTTP routes hand records to."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Protocol

from toolwitness.events.record import Record


class Busy(Exception):
    """The records may not be durable. Sending them again is safe, and the message says what is in the way."""


class Oversize(Exception):
    """Some records are larger than the topic takes, so sending them again is no use. The others are durable."""

    def __init__(self, count: int) -> None:
        super().__init__(f"{count:,} of the records exceeded the size of a Kafka message. Only the others were kept.")
        self.count = count


class Service(Protocol):
    async def run(self, stop: asyncio.Event) -> None:
        """Work until `stop` is set, finish what was taken in, and return. Raises if it cannot go on."""

    def trouble(self) -> str | None:
        """Why it is not ready, if it is not."""


class Intake(Service, Protocol):
    async def submit(self, records: Sequence[Record]) -> None:
        """Return once the records are durable, or raise Busy or Oversize."""


async def is_set_within(event: asyncio.Event, seconds: float) -> bool:
    """A pause that a service's `stop` cuts short."""
    with suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), seconds)
    return event.is_set()
