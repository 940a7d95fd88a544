"""The process that holds an embedded store runs other processes' statements, over a Unix socket in its folder.

Only the owner may connect, and it is never TCP: even a read-only query can read the holder's files.

A request is a method's name and its arguments. Its answer is any number of parts, then an end or an error.
"""

import logging
import pickle
import select
import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zoneinfo import ZoneInfo

from toolwitness.store.engine.database import STATEMENT_SECONDS, Database, Parameters
from toolwitness.store.errors import StoreError, StoreUnavailable

logger = logging.getLogger(__name__)

LEASE_SECONDS = 60.0  # a writer that is silent for so long, as after Ctrl-Z, loses the lock
MOST_EXPORTS = 8  # users' queries, each of which may keep every core busy

_LONGEST_ADDRESS = 103  # bytes, on macOS; Linux allows 107
_ROWS_PER_PART = 500
_GREETING_SECONDS = 10
_ANSWER_SECONDS = STATEMENT_SECONDS + 10  # so that the holder's own limit, which says more, comes first
_WATCH_MILLISECONDS = 500
_VALUE_TYPES = {
    "datetime": {"date", "datetime", "time", "timedelta", "timezone"},
    "decimal": {"Decimal"},
    "uuid": {"UUID"},
    "zoneinfo": {"ZoneInfo"},
}
_BROKEN = (OSError, EOFError, pickle.UnpicklingError)


class SharedDatabase:
    """A Database whose statements are run by the process that holds the folder."""

    def __init__(self, name: str, path: Path) -> None:
        self.name = name
        self._path = path
        self._writer = threading.local()  # `line` is the connection that holds the lock for this thread
        with self._dialled() as line:
            line.socket.settimeout(_GREETING_SECONDS)
            list(self._ask(line, "greet"))

    def command(self, sql: str, parameters: Parameters | None = None) -> None:
        self._write("command", sql, dict(parameters or {}))

    def rows(
        self, sql: str, parameters: Parameters | None = None, *, binary: bool = False
    ) -> Iterator[tuple[Any, ...]]:
        with self._dialled() as line:
            yield from chain.from_iterable(self._ask(line, "rows", sql, dict(parameters or {}), binary))

    def insert(self, table: str, columns: Sequence[str], data: bytes | bytearray, format: str) -> None:
        self._write("insert", table, list(columns), bytes(data), format)

    def export(self, sql: str, format: str, parameters: Parameters | None = None) -> Iterator[bytes]:
        with self._dialled() as line:
            line.socket.settimeout(None)  # a user's query takes as long as the user lets it
            yield from self._ask(line, "export", sql, format, dict(parameters or {}))

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """The holder's own lock, for as long as one connection lasts."""
        if getattr(self._writer, "line", None):
            yield
            return
        with self._dialled() as line:
            list(self._ask(line, "exclusive"))
            self._writer.line = line
            try:
                yield
            finally:
                self._writer.line = None

    def close(self) -> None:
        """Each call has closed its own connection."""

    def _write(self, *request: Any) -> None:
        # On the lock's own connection, so that no write can land after the lock is lost.
        with ExitStack() as cleanup:
            line = getattr(self._writer, "line", None) or cleanup.enter_context(self._dialled())
            list(self._ask(line, *request))

    def _dialled(self) -> "closing[_Connection]":
        try:
            return closing(_Connection(_dial(self._path)))
        except OSError as error:
            raise self._lost() from error

    def _ask(self, line: "_Connection", *request: Any) -> Iterator[Any]:
        try:
            line.send(request)
            while (answer := line.receive())[0] == "part":
                yield answer[1]
        except _BROKEN as error:
            raise self._lost() from error
        if answer[0] != "end":
            raise (StoreUnavailable if answer[0] == "unavailable" else StoreError)(answer[1])

    def _lost(self) -> StoreUnavailable:
        return StoreUnavailable(
            f"The process that holds the store {self.name} has stopped answering. Run this command again."
        )


def is_shared(path: Path) -> bool:
    """False also for the socket that a killed holder left behind."""
    try:
        _dial(path).close()
    except OSError:
        return False
    return True


@contextmanager
def shared(database: Database, path: Path) -> Iterator[None]:
    """Answer at `path`. The caller holds the folder, so whatever is there already is stale."""
    with ExitStack() as cleanup:
        listener = cleanup.enter_context(socket.socket(socket.AF_UNIX))
        try:
            path.unlink(missing_ok=True)
            with _address(path) as address:
                listener.bind(address)
            path.chmod(0o600)  # before anyone can connect
            listener.listen()
        except OSError as error:
            logger.warning(
                "Other commands cannot use the store meanwhile: no socket can be made at %s: %s", path, error
            )
        else:
            cleanup.enter_context(closing(_Holder(database, listener)))
            cleanup.callback(path.unlink, missing_ok=True)
        yield


class _Holder:
    """A thread for each connection, and one that accepts them and watches for hang-ups."""

    def __init__(self, database: Database, listener: socket.socket) -> None:
        self._database = database
        self._listener = listener
        self._callers: dict[threading.Thread, socket.socket] = {}
        self._exporting: set[threading.Thread] = set()
        self._wake, self._woken = socket.socketpair()
        self._door = threading.Thread(target=self._admit, name="toolwitness-sharing", daemon=True)
        self._door.start()

    def close(self) -> None:
        self._wake.close()
        self._door.join()
        self._woken.close()
        for connection in self._callers.values():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        for thread in self._callers:
            while thread.is_alive():
                self._cancel_export(thread)
                thread.join(_WATCH_MILLISECONDS / 1000)

    def _admit(self) -> None:
        while True:
            doors = select.poll()
            doors.register(self._listener, select.POLLIN)
            doors.register(self._woken, select.POLLIN)
            ready = dict(doors.poll(_WATCH_MILLISECONDS))
            if self._woken.fileno() in ready:
                return
            self._callers = {thread: connection for thread, connection in self._callers.items() if thread.is_alive()}
            for thread, connection in self._callers.items():
                if thread in self._exporting and _has_hung_up(connection):
                    self._cancel_export(thread)
            if ready:
                with suppress(OSError):  # the caller has gone already
                    connection, _ = self._listener.accept()
                    thread = threading.Thread(target=self._serve, args=[connection], daemon=True)
                    self._callers[thread] = connection
                    thread.start()

    def _cancel_export(self, thread: threading.Thread) -> None:
        """A user's query may run for hours, and would outlive its Ctrl-C."""
        if thread in self._exporting:
            with suppress(StoreError):
                self._database.command(f"KILL QUERY WHERE has(thread_ids, {thread.native_id}) ASYNC")

    def _serve(self, connection: socket.socket) -> None:
        with suppress(*_BROKEN), closing(_Connection(connection)) as line, ExitStack() as held:
            while True:
                method, *arguments = line.receive()
                try:
                    if method == "exclusive":
                        held.enter_context(self._database.exclusive())
                        connection.settimeout(LEASE_SECONDS)
                    else:
                        self._run(line, method, arguments)
                except StoreError as error:
                    line.send(("unavailable" if isinstance(error, StoreUnavailable) else "error", str(error)))
                else:
                    line.send(("end",))

    def _run(self, line: "_Connection", method: str, arguments: list[Any]) -> None:
        match method:
            case "command":
                self._database.command(*arguments)
            case "insert":
                self._database.insert(*arguments)
            case "rows":
                sql, parameters, binary = arguments
                rows = self._database.rows(sql, parameters, binary=binary)
                while part := list(islice(rows, _ROWS_PER_PART)):
                    line.send(("part", part))
            case "export":
                if len(self._exporting) >= MOST_EXPORTS:
                    raise StoreUnavailable(
                        f"The store {self._database.name} is running {MOST_EXPORTS} queries for other commands, "
                        "which is the most at a time. Try again when one has ended."
                    )
                self._exporting.add(threading.current_thread())
                try:
                    for chunk in self._database.export(*arguments):
                        line.send(("part", chunk))
                finally:
                    self._exporting.discard(threading.current_thread())
            case "greet":
                pass
            case _:
                raise StoreError(f"The store {self._database.name} is held by another version of toolwitness.")


class _Connection:
    """Carries plain values and a column's types. Neither end can make the other run code."""

    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection
        self._file = connection.makefile("rwb")

    def send(self, message: tuple[Any, ...]) -> None:
        pickler = pickle.Pickler(self._file, protocol=5)
        pickler.dispatch_table = {ZoneInfo: lambda zone: (ZoneInfo, (zone.key,))}  # its own way needs getattr
        pickler.dump(message)
        self._file.flush()

    def receive(self) -> Any:
        return _ValueUnpickler(self._file).load()

    def close(self) -> None:
        with suppress(OSError):  # what is still unsent has nobody to go to
            self._file.close()
        self.socket.close()


class _ValueUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if name not in _VALUE_TYPES.get(module, ()):
            raise pickle.UnpicklingError(f"{module}.{name} is not a value")
        return super().find_class(module, name)


def _dial(path: Path) -> socket.socket:
    with ExitStack() as on_failure, _address(path) as address:
        connection = on_failure.enter_context(socket.socket(socket.AF_UNIX))
        connection.settimeout(_ANSWER_SECONDS)
        connection.connect(address)
        on_failure.pop_all()
    return connection


def _has_hung_up(connection: socket.socket) -> bool:
    try:
        return not connection.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT)
    except OSError as error:
        return not isinstance(error, BlockingIOError)


@contextmanager
def _address(path: Path) -> Iterator[str]:
    """A socket's address is short, so a deep folder is reached through a link."""
    if len(bytes(path)) <= _LONGEST_ADDRESS:
        yield str(path)
        return
    with TemporaryDirectory(prefix="toolwitness-", dir="/tmp") as short:  # TMPDIR may be as deep
        Path(short, "store").symlink_to(path.parent)
        yield f"{short}/store/{path.name}"
