"""Where events go. `send` returns once they are kept there, and raises otherwise."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Protocol
from urllib.parse import SplitResult, urlsplit

from toolwitness.folders import make_ignored_folder
from toolwitness.recorder.encoding import fields_of
from toolwitness.recorder.spool import SpoolKey

if TYPE_CHECKING:
    from toolwitness.kafka.settings import KafkaSettings

OTHER_TOKEN = "X-Toolwitness-Other-Token"  # a header: these events were spooled with another one
_HTTP_SECONDS = 15
_MALFORMED = (400, 422)
_BUSY = (408, 429)
_TOO_LARGE = "the destination does not take one so large"


class Destination(Protocol):
    def send(self, lines: Sequence[bytes]) -> None: ...

    def close(self) -> None: ...


def destination_for(
    where: str | os.PathLike[str], token: str | None, kafka_options: Mapping[str, str]
) -> tuple[SpoolKey, Callable[[], Destination]]:
    """Return the destination's address and a function that opens it, so that a forked process can open its own."""
    if not isinstance(where, str) or "://" not in where:
        path = Path(where).expanduser().absolute()
        return SpoolKey(str(path)), partial(File, path)
    url = urlsplit(where)
    if url.scheme == "kafka" and url.netloc:
        from toolwitness.kafka.settings import BrokerError, KafkaSettings

        if find_spec("confluent_kafka") is None:
            raise ImportError("Sending to Kafka needs the `kafka` extra: pip install './pipeline[kafka]'")
        try:
            settings = KafkaSettings(url.netloc, url.path.strip("/") or KafkaSettings.topic, options=kafka_options)
        except BrokerError as error:
            raise ValueError(str(error)) from None
        return SpoolKey(where), partial(Kafka, settings)
    if url.scheme in ("http", "https") and url.hostname and url.port != 0 and not (url.username or url.query):
        token = (token or os.environ.get("TOOLWITNESS_INGEST_TOKEN", "")).strip()
        return SpoolKey(where, token), partial(Http, url, token)
    raise ValueError(
        "The destination must be a file, http(s)://HOST:PORT or kafka://HOST:PORT[/TOPIC]. A token goes in `token`."
    )


class File:
    def __init__(self, path: Path) -> None:
        self._path = path

    def send(self, lines: Sequence[bytes]) -> None:
        make_ignored_folder(self._path.parent)
        data = b"\n".join(lines) + b"\n"
        # One appending write, so that several processes can share the file.
        with open(self._path, "ab", buffering=0, opener=partial(os.open, mode=0o600)) as file:
            if _ends_in_a_cut_line(self._path, file.tell()):
                data = b"\n" + data
            if (written := file.write(data)) < len(data):
                file.truncate(file.tell() - written)
                raise OSError("the disk is full")
            os.fsync(file.fileno())

    def close(self) -> None:
        """Nothing stays open."""


def _ends_in_a_cut_line(path: Path, size: int) -> bool:
    """A process that was killed as it wrote leaves one, which must not spoil the next event."""
    with suppress(OSError), path.open("rb") as file:
        file.seek(size - 1)
        return file.read(1) != b"\n"
    return False


class Http:
    def __init__(self, url: SplitResult, token: str | None, route: str = "/v1/events") -> None:
        self._url = url
        self._path = url.path.rstrip("/").removesuffix("/v1/events") + route
        self._headers = {"Content-Type": "application/x-ndjson"}
        if token:
            self._headers["Authorization"] = f"Bearer {token.strip()}"

    def send(self, lines: Sequence[bytes]) -> None:
        body = b"\n".join(lines)
        status, answer = self._post(body)
        # Send an empty request, to learn whether these events are at fault, or the address or the token.
        if 400 <= status < 500 and status not in (413, *_BUSY) and 200 <= self._post(b"\n")[0] < 300:
            if status not in _MALFORMED:
                raise Forbidden(f"status {status}: {answer!r}")
            status, answer = self._post(body)  # try once more, in case the upload was cut short
            if status in _MALFORMED:
                raise Refused(f"the destination refused it with status {status}")
        if status == 413:  # a proxy on the way may take less than `serve` does
            raise Refused(_TOO_LARGE)
        if not 200 <= status < 300:
            raise OSError(f"status {status}: {answer!r}")

    def takes_others(self) -> bool:
        """Whether it takes what was spooled with another token, which is safe only if it has one project."""
        with suppress(Exception):
            return 200 <= self._post(b"\n", {OTHER_TOKEN: "1"})[0] < 300
        return False

    def close(self) -> None:
        """Nothing stays open."""

    def _post(self, body: bytes, headers: Mapping[str, str] = {}) -> tuple[int, str]:
        from http.client import HTTPConnection, HTTPSConnection

        kind = HTTPSConnection if self._url.scheme == "https" else HTTPConnection
        with closing(kind(self._url.netloc, timeout=_HTTP_SECONDS)) as connection:
            connection.request("POST", self._path, body, {**self._headers, **headers})
            response = connection.getresponse()
            return response.status, response.read(300).decode(errors="replace")


class Kafka:
    def __init__(self, settings: "KafkaSettings") -> None:
        from toolwitness.kafka.sender import Sender

        self._topic, self._open = settings.topic, ExitStack()
        self._sender = self._open.enter_context(Sender(settings))

    def send(self, lines: Sequence[bytes]) -> None:
        from toolwitness.kafka.sender import KafkaMessage, TooLarge

        keyed = [KafkaMessage(self._topic, _key_of(line), line) for line in lines]
        try:
            self._sender.send(keyed).result()
        except TooLarge:
            raise Refused(_TOO_LARGE) from None

    def close(self) -> None:
        self._open.close()


def _key_of(line: bytes) -> bytes:
    """Return the line's Kafka key. A line damaged in the spool is still sent, so that it is stored as unreadable."""
    return str(fields_of(line).get("conversation")).encode(errors="replace")


class Refused(Exception):
    """The destination will never accept this batch.

    If it holds one event, the message is reported as why it was lost.
    """


class Forbidden(Exception):
    """The destination accepts other events, but blocks these by a rule that may change, such as a firewall's."""
