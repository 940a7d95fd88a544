"""Where a store is: a folder for the embedded engine, or a server."""

import fcntl
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import chdir, nullcontext
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import BinaryIO, Protocol, cast
from urllib.parse import unquote, urlsplit

from clickhouse_connect import get_client
from clickhouse_connect.driver.binding import quote_identifier
from clickhouse_connect.driver.client import Client
from clickhouse_connect.driver.exceptions import StreamFailureError
from clickhouse_connect.driver.httpclient import HttpClient
from clickhouse_connect.driver.httputil import default_pool_manager, get_proxy_manager
from clickhouse_connect.driver.transform import extract_exception_with_tag
from urllib3 import HTTPResponse, Timeout
from urllib3.exceptions import ProtocolError

from toolwitness.folders import GITIGNORE, make_ignored_folder
from toolwitness.settings.projects import DATABASE, PROJECTS_FOLDER
from toolwitness.store.engine.database import STATEMENT_SECONDS
from toolwitness.store.engine.sharing import is_shared
from toolwitness.store.errors import StoreAbsent, StoreError, StoreUnavailable

PASSWORD_VARIABLE = "TOOLWITNESS_STORE_PASSWORD"
PROXY_VARIABLE = "TOOLWITNESS_STORE_PROXY"
LOCK_WAIT_SECONDS = 5.0
CONNECT_SECONDS = 3
GREETING_SECONDS = 10  # for a port that accepts and never answers

_CHUNK_BYTES = 2**20
_ERROR_BYTES = 2**15  # twice the longest that ClickHouse sends
_MARKER = "toolwitness.lock"  # tells a store from any other folder, and is locked by the process that holds it
_SOCKET = "toolwitness.sock"


class HeldAndShared(StoreError):
    """Another process holds the folder for good, and runs statements for those who ask at `socket`."""

    def __init__(self, name: str, socket: Path) -> None:
        super().__init__(
            f"The store {name} is held by a running `toolwitness serve` or `worker`, and a folder can have only one. "
            "Stop that one, name another folder, or use a ClickHouse server."
        )
        self.socket = socket


class Location(Protocol):
    name: str
    database: str

    def claim(self, *, create: bool) -> None:
        """Make it this process's to open."""

    def release(self) -> None: ...

    def open_client(self) -> Client: ...

    def insert(
        self, client: Client, table: str, columns: Sequence[str], data: bytes | bytearray, format: str
    ) -> None: ...

    def stream(self, client: Client, query: str, format: str) -> Iterator[bytes]: ...

    def absent(self) -> StoreError:
        """The error for when there is no store here."""

    def conceal(self, text: str) -> str:
        """The text without this location's secrets."""


def locate(location: str) -> Location:
    if not location.strip():
        raise StoreError("The store's location is empty. Give a folder, or the http(s) URL of a ClickHouse server.")
    return Server(location) if "://" in location else Folder(location)


@dataclass
class _Engine:
    """This process's hold on a folder, which the folder's projects share."""

    lock: BinaryIO
    users: int = 0
    has_started: bool = False
    alias: TemporaryDirectory[str] | None = None


_engines: dict[Path, _Engine] = {}


class Folder:
    """A project's folder lies in the engine's, and holds only its journal, its socket and its masking key."""

    def __init__(self, path: str, database: str = DATABASE) -> None:
        self.name = path
        self._own = own = Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 (pathlib raises on an unknown ~name)
        is_project = own.parent.name == PROJECTS_FOLDER
        self._path, self.database = (own.parents[1], f"{database}_{own.name}") if is_project else (own, database)
        self.socket = own / _SOCKET
        self.journal = own / f"{self.database}.journal"
        self._engine: _Engine | None = None

    def claim(self, *, create: bool) -> None:
        marker = self._path / _MARKER
        try:
            if not marker.exists():
                self._found(create=create)
            make_ignored_folder(self._path, 0o700, ours=True)
            if create:
                self._own.mkdir(0o700, parents=True, exist_ok=True)
            if (place := self._path.resolve()) not in _engines:
                _engines[place] = _Engine(marker.open("ab"))
        except OSError as error:
            raise StoreError(f"The store {self.name} cannot be opened: {error.strerror}.") from error
        self._engine = engine = _engines[place]
        engine.users += 1
        give_up = time.monotonic() + LOCK_WAIT_SECONDS
        while True:
            try:
                fcntl.lockf(engine.lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except (BlockingIOError, PermissionError):
                if is_shared(self.socket):
                    raise HeldAndShared(self.name, self.socket) from None
                if time.monotonic() >= give_up:
                    raise StoreUnavailable(
                        f"The store {self.name} is in use by another process. An embedded store has one at a time: "
                        "wait for it to end, or use a ClickHouse server."
                    ) from None
                time.sleep(0.05)
            else:
                return

    def release(self) -> None:
        engine, self._engine = self._engine, None
        if engine:
            engine.users -= 1
        for place in [place for place, each in _engines.items() if not each.users]:
            (unused := _engines.pop(place)).lock.close()
            if unused.alias:
                unused.alias.cleanup()

    def open_client(self) -> Client:
        engine = cast(_Engine, self._engine)
        # The engine starts with the first client, and would take a config.xml in the working directory for its own.
        with nullcontext() if engine.has_started else chdir(self._path):
            client = get_client(interface="chdb", path=self._engine_path(engine), tz_mode="aware")
        engine.has_started = True
        return client

    def insert(self, client: Client, table: str, columns: Sequence[str], data: bytes | bytearray, format: str) -> None:
        # The engine reads rows from a file. The client's own file has a name, and so would outlast a killed process.
        with TemporaryFile() as file:
            file.write(data)
            file.seek(0)
            names = ", ".join(map(quote_identifier, columns))
            client.command(
                f"INSERT INTO {quote_identifier(table)} ({names}) FROM INFILE '/dev/fd/{file.fileno()}' FORMAT {format}"
            )

    def stream(self, client: Client, query: str, format: str) -> Iterator[bytes]:
        with cast(BinaryIO, client.raw_stream(query, fmt=format)) as result:
            yield from iter(lambda: result.read(_CHUNK_BYTES), b"")

    def absent(self) -> StoreError:
        return StoreAbsent(
            f"There is no store at {self.name}. Create one with `toolwitness import`, or name another with --store."
        )

    def conceal(self, text: str) -> str:
        return text

    def _engine_path(self, engine: _Engine) -> str:
        path = str(self._path.resolve())
        if "?" not in path and path.isprintable():
            return path
        # chDB takes only UTF-8 and reads what follows a `?` as options, so it is given a link to the folder.
        if not engine.alias:
            engine.alias = TemporaryDirectory(prefix="toolwitness-")
            Path(engine.alias.name, "store").symlink_to(path)
        return f"file:{engine.alias.name}/store"

    def _found(self, *, create: bool) -> None:
        if self._path.is_file():
            raise StoreError(f"{self.name} is a file, not a store. Name a folder with --store.")
        has_files = self._path.exists() and any(file.name != GITIGNORE for file in self._path.iterdir())
        # The marker is looked for again, since another process may be founding the same store.
        if has_files and not (self._path / _MARKER).exists():
            raise StoreError(f"{self.name} holds other files and is not a store. Name a new or empty folder.")
        if not create:
            raise self.absent()
        make_ignored_folder(self._path, 0o700)
        self._path.chmod(0o700)


class Server:
    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            port = parts.port
            if parts.scheme not in ("http", "https") or not parts.hostname:
                raise ValueError
            if parts.query or parts.fragment or "@" in parts.path or "/" in parts.path.strip("/"):
                raise ValueError
        except ValueError:
            # Not quoted: in a URL that does not parse, there is no telling which part is the password.
            raise StoreError(
                "The store's URL is not of the form http[s]://[USER[:PASSWORD]@]HOST[:PORT][/DATABASE]. "
                f"Percent-encode special characters in a password, or put it in {PASSWORD_VARIABLE}."
            ) from None
        self._scheme, self._host, self._port = parts.scheme, parts.hostname, port
        self._user = unquote(parts.username or "default")
        self._password = unquote(parts.password or "") or os.environ.get(PASSWORD_VARIABLE, "")
        self.database = unquote(parts.path.strip("/")) or DATABASE
        self.name = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}/{self.database}"

    def claim(self, *, create: bool) -> None:
        """A server takes any number of clients."""

    def release(self) -> None:
        """Nothing was claimed."""

    def open_client(self) -> Client:
        proxy = os.environ.get(PROXY_VARIABLE)
        client = get_client(
            interface=self._scheme,
            host=f"[{self._host}]" if ":" in self._host else self._host,
            port=self._port,
            username=self._user,
            password=self._password,
            # Without a pool of ours, the client would send the password and every event to HTTP_PROXY.
            pool_mgr=get_proxy_manager(self._host, proxy) if proxy else default_pool_manager(),
            connect_timeout=CONNECT_SECONDS,
            send_receive_timeout=GREETING_SECONDS,
            autogenerate_session_id=False,  # a session ties a client to one replica, and locks after a timeout
            tz_mode="aware",
        )
        cast(HttpClient, client).timeout = Timeout(connect=CONNECT_SECONDS, read=STATEMENT_SECONDS)
        return client

    def insert(self, client: Client, table: str, columns: Sequence[str], data: bytes | bytearray, format: str) -> None:
        client.raw_insert(table, columns, cast(bytes, data), fmt=format)  # it takes either, and a copy is dear

    def stream(self, client: Client, query: str, format: str) -> Iterator[bytes]:
        """A query that fails in mid-stream ends with its error and a broken connection, so the end is held back."""
        held = b""
        with cast(HTTPResponse, client.raw_stream(query, fmt=format)) as result:
            try:
                for chunk in result.stream(_CHUNK_BYTES):
                    held += chunk
                    if len(held) > _CHUNK_BYTES:
                        yield held[:-_ERROR_BYTES]
                        held = held[-_ERROR_BYTES:]
            except ProtocolError:
                if message := extract_exception_with_tag(held, result.headers.get("X-ClickHouse-Exception-Tag", "")):
                    raise StreamFailureError(message) from None
                raise
        yield held

    def absent(self) -> StoreError:
        return StoreAbsent(
            f"There is no store at {self.name}: the server has no such database. Create it with `toolwitness import`."
        )

    def conceal(self, text: str) -> str:
        return text.replace(self._password, "***") if self._password else text
