"""Where events go. `send` returns once they are kept there, and raises otherwise."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Protocol
from urllib.parse import SplitResult, urlsplit

if TYPE_CHECKING:
    from toolwitness.stream.kafka.settings import KafkaSettings

_HTTP_SECONDS = 15


class Destination(Protocol):
    def send(self, lines: Sequence[bytes]) -> None: ...

    def close(self) -> None: ...


def destination_for(
    where: str | os.PathLike[str], token: str | None, kafka_options: Mapping[str, str]
) -> tuple[str, Callable[[], Destination]]:
    """Its address, and a way to open it that each process can use for itself."""
    if not isinstance(where, str) or "://" not in where:
        path = Path(where).expanduser().absolute()
        return str(path), partial(File, path)
    url = urlsplit(where)
    if url.scheme == "kafka" and url.netloc:
        from toolwitness.stream.kafka.settings import BrokerError, KafkaSettings

        try:
            settings = KafkaSettings(url.netloc, url.path.strip("/") or KafkaSettings.topic, options=kafka_options)
        except BrokerError as error:
            raise ValueError(str(error)) from None
        return where, partial(Kafka, settings)
    if url.scheme in ("http", "https") and url.hostname and url.port != 0 and not (url.username or url.query):
        return where, partial(Http, url, token or os.environ.get("TOOLWITNESS_INGEST_TOKEN"))
    raise ValueError(
        "The destination must be a file, http(s)://HOST:PORT or kafka://HOST:PORT[/TOPIC]. A token goes in `token`."
    )


class File:
    def __init__(self, path: Path) -> None:
        self._path = path

    def send(self, lines: Sequence[bytes]) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        data = b"\n".join(lines) + b"\n"
        # One appending write, so that several processes can share the file.
        with open(self._path, "ab", buffering=0, opener=partial(os.open, mode=0o600)) as file:
            if (written := file.write(data)) < len(data):
                file.truncate(file.tell() - written)
                raise OSError("the disk is full")
            os.fsync(file.fileno())

    def close(self) -> None:
        """Nothing stays open."""


class Http:
    def __init__(self, url: SplitResult, token: str | None) -> None:
        self._url = url
        self._path = url.path.rstrip("/").removesuffix("/v1/events") + "/v1/events"
        self._headers = {"Content-Type": "application/x-ndjson"}
        if token:
            self._headers["Authorization"] = f"Bearer {token.strip()}"

    def send(self, lines: Sequence[bytes]) -> None:
        from http.client import HTTPConnection, HTTPSConnection

        kind = HTTPSConnection if self._url.scheme == "https" else HTTPConnection
        with closing(kind(self._url.netloc, timeout=_HTTP_SECONDS)) as connection:
            connection.request("POST", self._path, b"\n".join(lines), self._headers)
            response = connection.getresponse()
            answer = response.read(300).decode(errors="replace")
        if response.status == 413:  # a proxy on the way may take less than `serve` does
            raise TooLarge
        if not 200 <= response.status < 300:
            raise OSError(f"status {response.status}: {answer!r}")

    def close(self) -> None:
        """Nothing stays open."""


class Kafka:
    def __init__(self, settings: "KafkaSettings") -> None:
        from toolwitness.stream.kafka.sender import Sender

        self._topic, self._open = settings.topic, ExitStack()
        self._sender = self._open.enter_context(Sender(settings))

    def send(self, lines: Sequence[bytes]) -> None:
        from toolwitness.events.values import loads
        from toolwitness.stream.kafka import messages, sender

        keyed = [messages.Message(self._topic, str(loads(line).get("conversation")).encode(), line) for line in lines]
        try:
            self._sender.send(keyed).result()
        except sender.TooLarge:
            raise TooLarge from None

    def close(self) -> None:
        self._open.close()


class TooLarge(Exception):
    """The destination does not take this much at once."""
