"""From files, folders and standard input to records."""

import os
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from gzip import BadGzipFile, GzipFile
from io import BufferedIOBase, BufferedReader, BytesIO, RawIOBase
from pathlib import Path
from stat import S_ISREG
from typing import Any, cast

from toolwitness.events.record import Record
from toolwitness.events.times import Micros
from toolwitness.masking.masker import Masker
from toolwitness.readers.configs import ConfigReader, is_config
from toolwitness.readers.documents import read_stream
from toolwitness.readers.errors import InputError, NothingRecognisedError
from toolwitness.readers.har import events_of, is_har
from toolwitness.readers.own_outputs import own_file

if sys.version_info >= (3, 14):
    from compression.zstd import ZstdError, ZstdFile
else:
    from backports.zstd import ZstdError, ZstdFile

SUFFIXES = (".json", ".jsonl", ".ndjson", ".traj", ".har")

_STANDARD_INPUT = "-"
_GZIP_MAGIC = b"\x1f\x8b"
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_BUFFER = 2**18
_LINES_BUFFER = 2**22  # `readline` is ten times as slow for a line that goes past the end of its buffer


def read_paths(
    paths: Sequence[str],
    *,
    now: Micros,
    refuse: Callable[[InputError], None],
    progress: Callable[[int, int | None], None] | None = None,
    configs: ConfigReader | None = None,
    skipped: Callable[[int], None] | None = None,
    masker: Masker | None = None,
) -> Iterator[Record]:
    """Read every path in turn. What cannot be read goes to `refuse`, and reading goes on.

    `progress` gets the bytes read from disk and their total, which is None when a pipe is among the paths.
    """
    files = [file for path in paths for file in files_at(path, refuse)]
    total = _total_size(files)
    done = 0

    def count(size: int) -> None:
        nonlocal done
        done += size
        if progress:
            progress(done, total)

    for file in files:
        for record in _read_file(file, now, refuse, count, configs or ConfigReader(), skipped, masker):
            now += 1
            yield record


class _UntilFailure(RawIOBase):
    """Ends where its stream fails, so that all that came before the failure is still read."""

    def __init__(self, stream: BufferedIOBase, failures: list[Exception], count: Callable[[int], None] | None) -> None:
        self._stream = stream
        self._failures = failures
        self._count = count
        self._ended = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            # A failing read loses what it had decompressed, hence the small steps.
            size = 0 if self._ended else self._stream.readinto1(buffer if self._count else memoryview(buffer)[:8192])
        except (OSError, EOFError, zlib.error, ZstdError) as error:
            self._failures.append(error)
            size = 0
        self._ended = not size
        if self._count:
            self._count(size)
        return size


class _Rewound(RawIOBase):
    """A stream whose head has been read, from its start again. A pipe cannot seek, and `peek` may see one byte."""

    def __init__(self, head: bytes, rest: BufferedIOBase) -> None:
        self._head, self._rest = BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._head.readinto(buffer) or self._rest.readinto1(buffer)


def _read_file(
    path: str,
    now: Micros,
    refuse: Callable[[InputError], None],
    count: Callable[[int], None],
    configs: ConfigReader,
    skipped: Callable[[int], None] | None,
    masker: Masker | None,
) -> Iterator[Record]:
    name = _name_of(path)
    failures: list[Exception] = []

    def refuse_content(error: InputError) -> None:
        if not (failures and isinstance(error, NothingRecognisedError)):
            refuse(error)

    try:
        opened = nullcontext(sys.stdin.buffer) if path == _STANDARD_INPUT else Path(path).open("rb")  # noqa: SIM115
    except OSError as error:
        refuse(_cannot_open(path, error))
        return
    with opened as file:
        stream = BufferedReader(_UntilFailure(cast(BufferedIOBase, file), failures, count), _BUFFER)
        packing = "zstd" if stream.peek(4).startswith(_ZSTD_MAGIC) else "gzip"
        if stream.peek(4).startswith((_GZIP_MAGIC, _ZSTD_MAGIC)):
            unpacked = ZstdFile(stream) if packing == "zstd" else GzipFile(fileobj=stream)
            stream = BufferedReader(_UntilFailure(unpacked, failures, None), _BUFFER)
        head = stream.read(_BUFFER)
        whole = BufferedReader(_Rewound(head, stream), _LINES_BUFFER)
        if own := own_file(head):
            refuse(InputError(f"{name}: not read, because it is {own}."))
        elif is_config(name, head):
            try:
                config = configs.read(whole, name, Path(path).parent, now, masker)
                if not failures:  # half a config can mean something else
                    yield config
            except InputError as error:
                refuse(error)
        elif is_har(name, head):
            try:
                yield from read_stream(events_of(whole, name), name, now=now, refuse=refuse, masker=masker)
            except InputError as error:
                refuse(error)
        else:
            yield from read_stream(whole, name, now=now, refuse=refuse_content, skipped=skipped, masker=masker)
    for failure in failures[:1]:
        is_damage = isinstance(failure, BadGzipFile | EOFError | zlib.error | ZstdError)
        fault = f"the {packing} data is damaged" if is_damage else "reading failed"
        refuse(InputError(f"{name}: {fault} ({failure}). Only what came before was read; get a whole copy of it."))


def files_at(path: str, refuse: Callable[[InputError], None]) -> list[str]:
    if path == _STANDARD_INPUT or not os.path.isdir(path):  # noqa: PTH112 (Path reads "" as ".", and can raise)
        return [path]
    files = []
    for folder, folders, names in os.walk(path, onerror=lambda error: refuse(_cannot_open(error.filename, error))):
        folders[:] = [name for name in folders if not name.startswith(".")]
        files += [Path(folder, name) for name in names if not name.startswith(".") and _holds_records(name.lower())]
    if not files:
        kinds = ", ".join(SUFFIXES)
        refuse(InputError(f"{_name_of(path)}: the folder holds no {kinds} files. Name any other file by its own path."))
    return [str(file) for file in sorted(files)]


def _holds_records(name: str) -> bool:
    is_sub_agents_label = name.startswith("agent-") and name.endswith(".meta.json")  # Claude Code's, beside each log
    return name.removesuffix(".gz").removesuffix(".zst").endswith(SUFFIXES) and not is_sub_agents_label


def _total_size(files: Sequence[str]) -> int | None:
    total = 0
    for file in files:
        if file == _STANDARD_INPUT:
            return None
        try:
            status = Path(file).stat()
        except OSError:
            continue  # reported when it is opened
        if not S_ISREG(status.st_mode):
            return None
        total += status.st_size
    return total


def _name_of(path: str) -> str:
    # A file name need not be UTF-8, but a record's source must be.
    return "stdin" if path == _STANDARD_INPUT else os.fsencode(path).decode(errors="replace")


def _cannot_open(path: str, error: OSError) -> InputError:
    return InputError(f"{_name_of(path)}: cannot be opened ({error.strerror}). Check the path and its permissions.")
