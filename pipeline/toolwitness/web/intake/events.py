"""`POST /v1/events`."""

from collections.abc import Iterator
from functools import partial
from http import HTTPStatus
from io import BytesIO
from itertools import islice
from typing import NoReturn

import msgspec
from aiohttp import web

from toolwitness.audit.auditor import wall_clock
from toolwitness.events.bounds import has_too_many_parts
from toolwitness.events.record import MAX_EVENT_BYTES, Record
from toolwitness.readers.documents import line_of, read_stream
from toolwitness.readers.errors import InputError, OversizeError
from toolwitness.readers.filed import read_filed
from toolwitness.readers.framing import frames
from toolwitness.web.intake.bodies import BodyReceiver
from toolwitness.web.intake.receivers import RECEIVER
from toolwitness.web.refusals import Refusal, too_large

ERRORS_LISTED = 100
MAX_LINES = 2_000_000
MAX_BODY_PARTS = 2_000_000  # objects and arrays

_PARSED_UNCHECKED = 2**20  # bytes
_RECORD_BYTES = 1024  # what each record counts for, beyond its text


class _FiledOriginal(msgspec.Struct):
    """One line of what `import --to` sends."""

    original: bytes  # in base64
    filing: bytes | None = None


async def post_records(request: web.Request) -> web.Response:
    receiver = request[RECEIVER]

    def read(body: BytesIO) -> Iterator[Record]:
        for number, line in enumerate(filter(bytes.strip, body), 1):
            receiver.check_count(number)
            try:
                given = msgspec.json.decode(line, type=_FiledOriginal)
            except (msgspec.DecodeError, RecursionError):
                raise Refusal(
                    HTTPStatus.BAD_REQUEST, "This route is for `toolwitness import --to`. Post events to /v1/events."
                ) from None
            if len(given.original) > MAX_EVENT_BYTES:
                _refuse(OversizeError("http", number))
            yield read_filed(given.original, given.filing, f"http:{number}", wall_clock(), receiver.masker)

    return web.json_response({"accepted": len(await receiver.take(request, read))})


async def post_events(request: web.Request) -> web.Response:
    receiver = request[RECEIVER]
    records = await receiver.take(request, partial(_read, receiver))
    unreadable = [(record, record.error) for record in records if record.error]
    errors = [
        {"line": line_of(record), "reason": error.reason, "detail": error.detail}
        for record, error in unreadable[:ERRORS_LISTED]
    ]
    return web.json_response({"accepted": len(records), "unreadable": len(unreadable), "problems": errors})


def _read(receiver: BodyReceiver, body: BytesIO) -> Iterator[Record]:
    """Searching the whole body for an excess costs more than reading known histories does, so it waits for a cause."""
    text, parsed = body.getvalue(), 0
    is_checked = _has_many_lines(text)
    if is_checked:
        _check_limits(receiver, text)
    for record in read_stream(
        BytesIO(text), "http", now=wall_clock(), refuse=_refuse, events_only=True, masker=receiver.masker
    ):
        parsed += _RECORD_BYTES + (record.layout.parsed_bytes if record.layout else len(record.original))
        if parsed > _PARSED_UNCHECKED and not is_checked:
            _check_limits(receiver, text)
            is_checked = True
        yield record


def _has_many_lines(text: bytes) -> bool:
    at = 0
    return all((at := text.find(b"\n", at) + 1) for _ in range(_PARSED_UNCHECKED // _RECORD_BYTES))


def _check_limits(receiver: BodyReceiver, text: bytes) -> None:
    if text.count(b"\n") > MAX_LINES:
        raise too_large(f"The body has more than {MAX_LINES:,} lines. Send fewer events at a time.")
    if has_too_many_parts(text, MAX_BODY_PARTS):
        raise too_large(f"The body has more than {MAX_BODY_PARTS:,} objects and arrays. Send fewer events at a time.")
    # Cutting is far quicker than reading, so a body that may hold too many is counted first.
    if sum(map(text.count, (b"\n", b",", b"{"))) > receiver.limits.events:
        receiver.check_count(sum(1 for _ in islice(frames(BytesIO(text)), receiver.limits.events + 1)))


def _refuse(error: InputError) -> NoReturn:
    """Of a stream that is said to hold events, only an oversize one is ever refused."""
    raise too_large(str(error))
