"""The compressions that a body may have. Each is undone a chunk at a time, so that the caller can stop a bomb."""

import sys
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from gzip import GzipFile
from http import HTTPStatus
from io import BytesIO

from aiohttp import hdrs, web

from toolwitness.web.refusals import Refusal

if sys.version_info >= (3, 14):
    from compression.zstd import ZstdError, ZstdFile
else:
    from backports.zstd import ZstdError, ZstdFile

_CHUNK_BYTES = 2**20
_INPUT_BYTES = 2**16  # small, because zlib copies its unread input for each chunk
_OTHER_NAMES = {"x-gzip": "gzip", "zlib": "deflate"}  # the second is the OpenTelemetry Collector's
_MAGIC = {"gzip": b"\x1f\x8b", "zstd": b"\x28\xb5\x2f\xfd"}


def _gzip(body: BytesIO) -> Iterator[bytes]:
    with GzipFile(fileobj=body, mode="rb") as file:
        yield from iter(partial(file.read, _CHUNK_BYTES), b"")


def _zstd(body: BytesIO) -> Iterator[bytes]:
    with ZstdFile(body) as file:
        yield from iter(partial(file.read, _CHUNK_BYTES), b"")


def _deflate(body: BytesIO) -> Iterator[bytes]:
    """In both HTTP and gRPC, deflate means the zlib format."""
    stream = zlib.decompressobj()
    while not stream.eof:
        if not (packed := stream.unconsumed_tail or body.read(_INPUT_BYTES)):
            raise EOFError("it ends too early")
        yield stream.decompress(packed, _CHUNK_BYTES)
    if stream.unused_data or body.read(1):
        raise zlib.error("other bytes follow its end")


_DECODERS: dict[str, Callable[[BytesIO], Iterator[bytes]]] = {"gzip": _gzip, "deflate": _deflate, "zstd": _zstd}


def decompressed(body: BytesIO, compression: str) -> Iterator[bytes]:
    try:
        yield from _DECODERS[compression](body)
    except (OSError, EOFError, zlib.error, ZstdError) as error:
        raise Refusal(HTTPStatus.BAD_REQUEST, f"The body is said to be {compression}, but is not: {error}.") from None


def declared_compression(request: web.Request) -> str | None:
    encoding = ", ".join(request.headers.getall(hdrs.CONTENT_ENCODING, ())).strip().lower()
    if encoding in ("", "identity"):
        return None
    if (compression := _OTHER_NAMES.get(encoding, encoding)) not in _DECODERS:
        accepted = ", ".join(_DECODERS)
        raise Refusal(
            HTTPStatus.UNSUPPORTED_MEDIA_TYPE,
            f"This Content-Encoding is not supported. Send the body as it is, or with one of {accepted}.",
            {hdrs.ACCEPT_ENCODING: accepted},
        )
    return compression


def evident_compression(body: bytes) -> str | None:
    """By the first bytes. Deflate is left out, since plain text can begin as it does."""
    return next((name for name, magic in _MAGIC.items() if body.startswith(magic)), None)
