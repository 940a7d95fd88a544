"""The background threads. The sender redacts and sends, and spools what cannot be sent.

A send can take any time, and the process can be killed at any moment. So the keeper, which never waits for the
destination, spools whatever has waited too long.
"""

import atexit
import json
import logging
import os
import sys
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from toolwitness.recorder.destinations import Destination, Forbidden, Http, Refused
from toolwitness.recorder.encoding import encode, fields_of
from toolwitness.recorder.losses import Losses, anonymous
from toolwitness.recorder.spool import Spool, in_batches, remove

logger = logging.getLogger("toolwitness.recorder")

Redact: TypeAlias = Callable[[dict[str, Any]], dict[str, Any] | None]

QUEUE_BYTES = 128 * 1024 * 1024
EVENT_BYTES = 32 * 1024 * 1024  # as intake's limit
_BATCH_BYTES = 2 * 1024 * 1024
_LINGER_SECONDS = 0.2
_LATE_SECONDS = 0.35  # with the keeper's own pause, well within the second that is promised
_MAX_BACKOFF_SECONDS = 15.0
_REPORT_SECONDS = 60.0  # between the reports of losses that are spooled during an outage
_SPOOL_SCAN_SECONDS = 30.0
_EXIT_SECONDS = 5.0

_exporters: "weakref.WeakSet[BatchExporter]" = weakref.WeakSet()
_inherited: list[Destination] = []  # a parent process's; never closed or freed, since their threads are gone
_exit_by: float | None = None


@dataclass
class _Upload:
    lines: list[bytes]  # redacted and masked
    since: float = 0.0  # when the oldest was recorded
    are_reports: bool = False
    copy: Path | None = None  # in the spool


class BatchExporter:
    def __init__(
        self,
        open_destination: Callable[[], Destination],
        spool: Spool,
        redact: Redact | None,
        new_id: Callable[[], str],
        mask: Callable[[bytes], bytes] | None = None,
    ) -> None:
        self._mask = mask
        self._open_destination = open_destination
        self._spool = spool
        self._redact = redact
        self._new_id = new_id
        self.reset()
        _exporters.add(self)
        if spool.files():  # an earlier process left them
            self._start()

    def reset(self) -> None:
        """Start with empty state.

        This also runs in a forked child, which must not use its parent's queue, thread or locks.
        """
        self._lock = threading.RLock()  # reentrant, since a signal handler or a finalizer may record
        self._queue: deque[bytes] = deque()
        self._queued_bytes = 0
        self._queued_since = 0.0
        self._moving = threading.RLock()  # held while events move on from the queue, and never during a send
        self._in_flight: _Upload | None = None  # being sent
        self._held: _Upload | None = None  # the keeper's, until the spool or the sender takes it
        self._diverted = False  # the keeper has spooled events that the sender has not looked for
        self._unredacted: list[bytes] = []  # taken from the queue, but not yet through the redaction hook
        self._losses = Losses(self._new_id)
        self._waiters: deque[list[Any]] = deque()  # one for each flush: an event to set, and its outcome
        self._wake = threading.Event()
        self._thread: threading.Thread | None = None
        self._closing = self._warned_of_forbidden = False
        self._backoff = self._retry_at = self._scan_spool_at = self._report_at = 0.0
        self._round_began = time.monotonic()  # of the sender's latest round that was not in a backoff
        self._spool.seal()
        if parents := getattr(self, "_destination", None):
            _inherited.append(parents)
        self._destination: Destination | None = None

    def put(self, line: bytes, event: Mapping[str, Any]) -> None:
        with self._lock:
            if fits := self._queued_bytes + len(line) <= QUEUE_BYTES:
                if not self._queue:
                    self._queued_since = time.monotonic()
                self._queue.append(line)
                self._queued_bytes += len(line)
                self._start()
        if not fits:
            self.lose(event, "events came faster than they could be sent or spooled")
        if self._queued_bytes > _BATCH_BYTES and not self._wake.is_set():
            self._wake.set()
        self._close_if_exiting()

    def lose(self, event: Mapping[str, Any], why: str) -> None:
        self._losses.add(event, why)
        with self._lock:
            self._start()
        self._close_if_exiting()

    def flush(self, timeout: float) -> bool:
        waiter: list[Any] = [threading.Event(), False]
        with self._lock:
            self._waiters.append(waiter)
            self._start()
        self._wake.set()
        waiter[0].wait(timeout)
        return bool(waiter[1])

    def close(self, timeout: float) -> None:
        if (thread := self._thread) is threading.current_thread():
            return
        if thread is not None:
            self._closing = True
            self._wake.set()
            with suppress(RuntimeError):  # another thread is only just starting it
                thread.join(timeout)
        # If the thread is still waiting for a response, its batch may arrive twice. The server deduplicates it.
        # Take these in the order that events move in.
        unredacted, self._unredacted = self._unredacted, []
        held, self._held = self._held, None
        for batch in filter(None, (self._in_flight, held)):
            self._keep(batch)
        self._keep(_Upload(self._sendable(unredacted)))
        for _ in range(self._queued_bytes // _BATCH_BYTES + 1):  # what is queued now, however fast more comes
            self._keep(_Upload(self._sendable(self._take())))
        if reports := self._reports():
            self._spool.add(reports, reports=True)

    def _close_if_exiting(self) -> None:
        """An exit handler that runs after ours may still record, and nothing else would send that."""
        if _exit_by is not None:
            self.close(max(0.0, _exit_by - time.monotonic()))

    def _start(self) -> None:
        if self._thread is not None:
            return
        self._closing, self._thread = False, threading.Thread(target=self._run, name="toolwitness", daemon=True)
        try:
            self._thread.start()
        except RuntimeError:  # the interpreter is exiting, or out of threads; closing still spools
            self._thread = None
        else:
            with suppress(RuntimeError):
                threading.Thread(
                    target=self._watch, args=[self._thread], name="toolwitness-keeper", daemon=True
                ).start()
        # A multiprocessing child leaves without running atexit.
        if (processes := sys.modules.get("multiprocessing")) and processes.parent_process():
            sys.modules["multiprocessing.util"].Finalize(None, _close_all, exitpriority=0)

    def _run(self) -> None:
        while True:
            self._wake.wait(_LINGER_SECONDS)
            self._wake.clear()
            closing, waiters = self._closing, [self._waiters.popleft() for _ in range(len(self._waiters))]
            if closing or waiters:
                self._retry_at = self._scan_spool_at = 0.0
            if not self._backoff:
                self._round_began = time.monotonic()
            delivered = self._deliver_all()
            for waiter in waiters:
                waiter[1] = delivered
                waiter[0].set()
            with self._lock:
                if closing and not (self._queue or self._waiters):
                    destination, self._destination, self._thread = self._destination, None, None
                    break
        if destination:
            destination.close()

    def _watch(self, sender: threading.Thread) -> None:
        while self._thread is sender:
            sender.join(_LINGER_SECONDS)
            with self._moving:
                self._spool_what_is_late(time.monotonic())

    def _spool_what_is_late(self, now: float) -> None:
        """What the spool does not take stays in memory, since the destination may yet answer."""
        if (sending := self._in_flight) and sending.lines and now - sending.since > _LATE_SECONDS:
            sending.copy = sending.copy or self._spool.add(sending.lines, reports=sending.are_reports)
        for _ in range(self._queued_bytes // _BATCH_BYTES + 1):
            if self._held or not self._queue or now - self._queued_since <= _LATE_SECONDS:
                break
            self._held = batch = self._next_batch()
            self._unredacted, self._diverted = [], True
            if not batch.lines or self._spool.add(batch.lines, merge=True):
                self._held = None
        if self._losses and now - self._round_began > _LATE_SECONDS and now >= self._report_at:
            self._report_at, self._diverted = now + _REPORT_SECONDS, True
            if reports := self._reports():
                self._spool.add(reports, reports=True)

    def _deliver_all(self) -> bool:
        """Send everything, spooled events first to keep the order.

        During a backoff, less than a batch is left to the keeper.
        """
        if (backing_off := time.monotonic() < self._retry_at) and self._queued_bytes < _BATCH_BYTES and not self._held:
            return False
        delivered = not backing_off and self._deliver_spooled()
        for _ in range(self._queued_bytes // _BATCH_BYTES + 1 + bool(self._held)):  # however fast more comes
            with self._moving:
                self._in_flight = batch = self._held or self._next_batch()
                self._held, self._unredacted = None, []
            delivered &= self._deliver(batch, backing_off=not delivered and bool(self._backoff))
            if self._diverted and not self._backoff:
                delivered &= self._deliver_spooled()
        backing_off = not delivered and bool(self._backoff)
        if self._losses and (not backing_off or self._closing):
            with self._moving:
                self._in_flight = batch = _Upload(self._reports(), time.monotonic(), are_reports=True)
            self._deliver(batch, backing_off=backing_off)
            return False
        return delivered and not self._held

    def _deliver(self, batch: _Upload, *, backing_off: bool) -> bool:
        """Send the batch that is in flight, or else spool it."""
        sent = not batch.lines or (not backing_off and self._send(batch.lines))
        with self._moving:
            if not sent:
                self._keep(batch)
            elif batch.copy:
                remove(batch.copy)
            self._in_flight = None
        return sent

    def _deliver_spooled(self) -> bool:
        now, delivered = time.monotonic(), True
        if not (self._backoff or self._diverted or now >= self._scan_spool_at):
            return True
        with self._moving:
            files, self._diverted = self._spool.files(), False
        self._scan_spool_at = now + _SPOOL_SCAN_SECONDS
        self._spool.measure()
        for batch in in_batches(self._deliverable(files), _BATCH_BYTES):
            # A power cut can leave a file empty.
            if not (lines := [line for each in batch.values() for line in each]) or self._send(lines):
                remove(*batch)
                continue
            for file, lines in batch.items():  # unless the destination is down, some were forbidden
                if self._backoff:
                    return False
                if not lines or (len(batch) > 1 and self._send(lines)):
                    remove(file)
                else:
                    delivered = False
        return delivered

    def _deliverable(self, files: list[Path]) -> list[Path]:
        """A token that was mended or changed must not strand events, and another project's must not get them."""
        own = list(filter(self._spool.is_own, files))
        if len(own) == len(files):
            return files
        with suppress(Exception):
            self._destination = self._destination or self._open_destination()
        return own if isinstance(self._destination, Http) and not self._destination.takes_others() else files

    def _next_batch(self) -> _Upload:
        """Until the caller has put the batch where `close` looks, `close` finds its lines in `_unredacted`."""
        since, self._unredacted = self._queued_since, self._take()
        return _Upload(self._sendable(self._unredacted), since)

    def _take(self) -> list[bytes]:
        lines, size = [], 0
        with self._lock:
            while self._queue and size < _BATCH_BYTES:
                lines.append(self._queue.popleft())
                size += len(lines[-1])
            self._queued_bytes -= size
        return lines

    def _sendable(self, lines: list[bytes]) -> list[bytes]:
        if self._redact:
            lines = [kept for line in lines if (kept := self._redacted(self._redact, line))]
        lines = self._masked(lines)
        self._lose([line for line in lines if len(line) > EVENT_BYTES], "it was larger than the limit of 32 MiB")
        return [line for line in lines if len(line) <= EVENT_BYTES]

    def _reports(self) -> list[bytes]:
        """Encode the reports of lost events. They name conversations and agents, so they are redacted too."""
        reports = []
        for report in self._losses.take():
            try:
                reports.append(encode((self._redact(dict(report)) if self._redact else report) or anonymous(report)))
            except BaseException:  # whatever the hook raises, the thread must live
                reports.append(encode(anonymous(report)))
        return self._masked(reports)

    def _masked(self, lines: list[bytes]) -> list[bytes]:
        if self._mask is None:
            return lines
        masked = []
        for line in lines:
            try:
                masked.append(self._mask(line))
            except Exception as error:  # drop the event, since it may hold what should have been masked
                self._lose([line], f"masking raised {type(error).__name__}")
        return masked

    def _redacted(self, redact: Redact, line: bytes) -> bytes | None:
        try:
            event = redact(json.loads(line))
            return None if event is None else encode(event)
        except BaseException as error:  # drop the event, since it may hold what the hook should have removed
            self._lose([line], f"the redaction hook raised {type(error).__name__}")
            return None

    def _send(self, lines: Sequence[bytes]) -> bool:
        """Send the lines, and return False if they must be sent again.

        A failure starts a backoff, unless the destination forbade only these events.
        """
        try:
            self._destination = self._destination or self._open_destination()
            self._destination.send(lines)
        except Refused as refusal:
            if (half := len(lines) // 2) > 0:
                return self._send(lines[:half]) and self._send(lines[half:])
            self._lose(lines, str(refusal))
        except Forbidden as refusal:
            if not self._warned_of_forbidden:
                logger.warning("Some events are not let through, and are spooled until they are: %s", refusal)
            self._warned_of_forbidden, self._backoff = True, 0.0
            return False
        except Exception as error:
            if not self._backoff:
                logger.warning("Events cannot be delivered, and are spooled until they can: %s", error)
            self._backoff = min(2 * self._backoff or 0.5, _MAX_BACKOFF_SECONDS)
            self._retry_at = time.monotonic() + self._backoff
            return False
        self._backoff = 0.0
        return True

    def _keep(self, batch: _Upload) -> None:
        """Spool the batch, or count it as lost."""
        if batch.lines and not batch.copy:
            batch.copy = self._spool.add(batch.lines, reports=batch.are_reports)
            if not (batch.copy or batch.are_reports):
                self._lose(batch.lines, "the spool was full or could not be written")

    def _lose(self, lines: Sequence[bytes], why: str) -> None:
        for line in lines:
            self._losses.add(fields_of(line), why)


def _close_all() -> None:
    global _exit_by
    for exporter in list(_exporters):
        exporter.close(_EXIT_SECONDS)
    _exit_by = time.monotonic() + _EXIT_SECONDS


def _reset_all() -> None:
    global _exit_by
    _exit_by = None
    for exporter in list(_exporters):
        exporter.reset()


atexit.register(_close_all)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_all)
