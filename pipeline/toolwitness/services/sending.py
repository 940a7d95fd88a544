"""Sending files to a `serve` elsewhere, once or as they grow."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from hashlib import sha256
from http.client import HTTPException
from itertools import chain
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from toolwitness.errors import UserError
from toolwitness.events.record import Record
from toolwitness.events.values import counted, digest_of
from toolwitness.folders import make_ignored_folder, state_folder
from toolwitness.gateway.upstreams import base_url
from toolwitness.readers.filed import filing_of
from toolwitness.readers.files import files_at
from toolwitness.recorder.destinations import Forbidden, Http, Refused

_BATCH_BYTES = 4 * 2**20
_TRIES = 4
_PAUSE_SECONDS = 2
_SETTLED_SECONDS = 10  # after which a file that does not end a line is taken for finished
_IDLE_SHARE = 9  # a changed file is read from its start, so it rests this many times as long as it worked


class Unreachable(UserError):
    """What was sent before is stored, and sending it again changes nothing."""


class Remote:
    def __init__(self, url: str, token: str | None) -> None:
        self.url = base_url(url, "--to")
        self.token = token
        self._http = Http(urlsplit(self.url), token, "/v1/records")

    def send(self, records: Iterable[Record], on_sent: Callable[[list[Record]], None] = lambda batch: None) -> int:
        """Returns how many were sent, once they are durable there."""
        batch, size, count = list[Record](), 0, 0
        for record in chain(records, [None]):
            if batch and (record is None or size + len(record.original) > _BATCH_BYTES):
                self._post(batch)
                on_sent(batch)
                batch, size, count = [], 0, count + len(batch)
            if record:
                batch.append(record)
                size += len(record.original) + 200
        return count

    def _post(self, batch: list[Record]) -> None:
        lines = [msgspec.json.encode({"original": each.original, "filing": filing_of(each)}) for each in batch]
        for tries in range(1, _TRIES + 1):
            try:
                self._http.send(lines)
                return
            except (OSError, HTTPException, Refused, Forbidden) as error:
                if tries == _TRIES or not str(error).startswith(("status 503", "status 429")):
                    hint = " Set TOOLWITNESS_INGEST_TOKEN." * str(error).startswith("status 401")
                    raise Unreachable(
                        f"{self.url} did not take the events: {error}.{hint} Sending them again is safe."
                    ) from None
                time.sleep(tries)


class Follower:
    """Remembers, in this user's state folder, which files and records a `serve` has had with these labels."""

    def __init__(
        self, remote: Remote, labels: object, read: Callable[[str], Iterator[Record]], tell: Callable[[str], None]
    ) -> None:
        self._remote, self._read, self._tell = remote, read, tell
        make_ignored_folder(folder := state_folder() / "followed", 0o700, ours=True)
        self._sent = sqlite3.connect(folder / f"{digest_of([remote.url, remote.token, labels])}.sqlite", timeout=60)
        self._sent.executescript(
            "CREATE TABLE IF NOT EXISTS files (path BLOB PRIMARY KEY, version TEXT);"
            "CREATE TABLE IF NOT EXISTS records (key BLOB PRIMARY KEY) WITHOUT ROWID"
        )

    def follow(self, paths: Sequence[str]) -> None:
        """Until it is interrupted. An outage is waited out."""
        trouble = None
        with closing(self._sent):
            while True:
                began = time.process_time()
                try:
                    self.catch_up(paths)
                    trouble = None
                except Unreachable as error:
                    if trouble != (trouble := str(error)):
                        self._tell(trouble)
                time.sleep(min(max(_PAUSE_SECONDS, _IDLE_SHARE * (time.process_time() - began)), 60))

    def catch_up(self, paths: Sequence[str]) -> None:
        for file in (file for path in paths for file in files_at(path, lambda error: None)):
            key = os.fsencode(Path(file).absolute())
            version = _version(Path(file))
            if (
                version
                and not self._sent.execute(
                    "SELECT 1 FROM files WHERE path = ? AND version = ?", (key, version)
                ).fetchone()
            ):
                if count := self._remote.send(filter(self._is_new, self._read(file)), self._note):
                    self._tell(f"Sent {counted(count, 'event')} of {file}.")
                with self._sent:
                    self._sent.execute("REPLACE INTO files VALUES (?, ?)", (key, version))

    def _is_new(self, record: Record) -> bool:
        return not self._sent.execute("SELECT 1 FROM records WHERE key = ?", (_key(record),)).fetchone()

    def _note(self, batch: list[Record]) -> None:
        with self._sent:
            self._sent.executemany("REPLACE INTO records VALUES (?)", [(_key(each),) for each in batch])


def _key(record: Record) -> bytes:
    return sha256(record.digest + f"{record.conversation}\0{record.id}".encode()).digest()[:16]


def _version(file: Path) -> str | None:
    """None while its last line may still be being written, or if it has gone."""
    with suppress(OSError), file.open("rb") as opened:
        status = os.fstat(opened.fileno())
        opened.seek(-1, os.SEEK_END)
        if opened.read(1) == b"\n" or time.time() - status.st_mtime > _SETTLED_SECONDS:
            return f"{status.st_size} {status.st_mtime_ns}"
    return None
