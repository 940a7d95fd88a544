"""From a request's body to durable records, within limits of size, time and memory."""

import asyncio
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from http import HTTPStatus
from io import BytesIO
from typing import TypeAlias

from aiohttp import web
from aiohttp.http import HttpProcessingError

from toolwitness.events.record import Record
from toolwitness.masking.masker import Masker
from toolwitness.memory import budget
from toolwitness.stream.intake import Busy, Intake
from toolwitness.stream.telemetry import Telemetry
from toolwitness.web.intake.compression import declared_compression, decompressed, evident_compression
from toolwitness.web.refusals import Refusal, too_large

MIB = 1024 * 1024

Reader: TypeAlias = Callable[[BytesIO], Iterable[Record]]  # may raise a Refusal
Charge: TypeAlias = Callable[[int], None]  # counts bytes against the budget; may raise Busy

_READ_ON_THE_LOOP = 16 * 1024  # below this, handing over to a thread costs more than reading
_RECORD_BYTES = 1024  # about what a record takes beyond its text
_READERS = 4


@dataclass(frozen=True)
class Limits:
    body_bytes: int = 64 * MIB
    events: int = 200_000
    held_bytes: int = field(default_factory=lambda: budget().requests * 7 // 8)  # of all requests together
    small_bytes: int = MIB
    # Further room for small requests only, so that large ones cannot shut them out.
    reserved_bytes: int = field(default_factory=lambda: budget().requests // 8)
    pause_seconds: float = 10
    upload_seconds: float = 120
    arriving_messages: int = 16  # over gRPC


class HeldBodies:
    """The bytes of all requests in memory. Each is charged for what has arrived, not for what it announces."""

    def __init__(self, limits: Limits, projects: int = 1) -> None:
        """However much the others hold, each project has room for an equal part."""
        self.limits = limits
        self._assured = limits.held_bytes // projects
        self._lock = threading.Lock()
        self._held: dict[object, int] = {}
        self._totals = Counter[object]()  # by project

    @contextmanager
    def share(self, project: object) -> Iterator[Charge]:
        """Yields a function, for any thread, that charges more bytes or raises Busy."""
        key = object()
        self._held[key] = 0
        try:
            yield lambda size: self._charge(project, key, size)
        finally:
            with self._lock:
                self._totals[project] -= self._held.pop(key)

    def _charge(self, project: object, key: object, size: int) -> None:
        limits = self.limits
        with self._lock:
            if (held := self._held.get(key)) is None:
                raise Busy("The request was given up.")
            # Never more than half, or the largest request allowed might be told to try again for ever.
            size = min(size, limits.held_bytes // 2 - held)
            room = limits.held_bytes + (limits.reserved_bytes if held + size <= limits.small_bytes else 0)
            if size and self._totals[project] + size > self._assured and self._totals.total() + size > room:
                raise Busy("Too many requests are being taken in at once.")
            self._held[key] += size
            self._totals[project] += size


class BodyReceiver:
    """What all intake routes share, for one project. A route brings only the reader for its format."""

    def __init__(self, intake: Intake, held: HeldBodies, telemetry: Telemetry, masker: Masker | None = None) -> None:
        self.intake, self.limits, self.telemetry = intake, held.limits, telemetry
        self.masker = masker  # for the routes' readers
        self._held = held
        # Threads of its own, so that large bodies never queue ahead of a write in the loop's default pool.
        self._readers = ThreadPoolExecutor(_READERS, "toolwitness-reader")

    async def take(self, request: web.Request, read: Reader) -> list[Record]:
        """The body's records, once they are durable. Nothing is submitted until all of it has been read."""
        compression = declared_compression(request)
        with self._holding([]) as (chunks, charge):
            await self._receive(request, chunks, charge)
            return await self._submit(chunks, compression, read, charge)

    async def take_whole(self, chunks: list[bytes], compression: str | None, read: Reader) -> list[Record]:
        """The same for a body that has arrived already. It empties `chunks`."""
        with self._holding(chunks) as (_, charge):
            charge(sum(map(len, chunks)))
            return await self._submit(chunks, compression, read, charge)

    def check_count(self, events: int) -> None:
        if events > self.limits.events:
            raise too_large(f"The body holds more than {self.limits.events:,} events. Send fewer at a time.")

    @contextmanager
    def _holding(self, chunks: list[bytes]) -> Iterator[tuple[list[bytes], Charge]]:
        """A body is a list that is emptied at once, since an exception's frames can last until a garbage collection."""
        try:
            with self._held.share(self) as charge:
                yield chunks, charge
        finally:
            chunks.clear()

    async def _submit(self, chunks: list[bytes], compression: str | None, read: Reader, charge: Charge) -> list[Record]:
        if compression or sum(map(len, chunks)) > _READ_ON_THE_LOOP:
            loop = asyncio.get_running_loop()
            records = await loop.run_in_executor(self._readers, self._read, chunks, compression, read, charge)
        else:
            records = self._read(chunks, compression, read, charge)
        if records:
            await self.intake.submit(records)
        return records

    async def _receive(self, request: web.Request, chunks: list[bytes], charge: Charge) -> None:
        limits, size = self.limits, 0
        self._check_size(request.content_length or 0)
        try:
            loop = asyncio.get_running_loop()
            latest = loop.time() + limits.upload_seconds
            async with asyncio.timeout(None) as timeout:
                while not request.content.at_eof():
                    timeout.reschedule(min(loop.time() + limits.pause_seconds, latest))
                    chunks.append(chunk := await request.content.readany())
                    self._check_size(size := size + len(chunk))
                    charge(len(chunk))
        except TimeoutError:
            raise Refusal(
                HTTPStatus.REQUEST_TIMEOUT,
                f"The body paused for {limits.pause_seconds:g} s or took more than {limits.upload_seconds:g} s. "
                "Send it again, in smaller requests if the link is slow.",
            ) from None
        except (ConnectionError, HttpProcessingError, web.RequestPayloadError):
            raise Refusal(HTTPStatus.BAD_REQUEST, "The body broke off. Send it again.") from None

    def _read(self, chunks: list[bytes], compression: str | None, read: Reader, charge: Charge) -> list[Record]:
        with BytesIO(b"".join(chunks)) as body:
            chunks.clear()
            if not compression:
                return self._records(body, read, charge)
            with BytesIO() as inflated:
                for chunk in decompressed(body, compression):
                    self._check_size(inflated.tell() + len(chunk))
                    charge(len(chunk))
                    inflated.write(chunk)
                inflated.seek(0)
                return self._records(inflated, read, charge)

    def _records(self, body: BytesIO, read: Reader, charge: Charge) -> list[Record]:
        if name := evident_compression(body.read(4)):
            raise Refusal(
                HTTPStatus.BAD_REQUEST, f"The body is {name}. Compress it once, and say `Content-Encoding: {name}`."
            )
        body.seek(0)
        records: list[Record] = []
        try:
            for record in read(body):
                self.check_count(len(records) + 1)
                charge(_RECORD_BYTES)
                records.append(record)
        except (Refusal, Busy):
            records.clear()
            raise
        return records

    def _check_size(self, size: int) -> None:
        if size > (limit := self.limits.body_bytes):
            raise too_large(f"The body is larger than {limit / MIB:g} MiB, uncompressed. Send fewer events at a time.")
