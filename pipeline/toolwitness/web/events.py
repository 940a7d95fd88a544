"""`POST /v1/events`."""

from collections.abc import Iterator
from typing import BinaryIO, NoReturn

from aiohttp import web

from toolwitness.audit.auditor import wall_clock
from toolwitness.events.record import Record
from toolwitness.readers.documents import line_of, read_stream
from toolwitness.readers.errors import InputError
from toolwitness.web.bodies import Reception
from toolwitness.web.refusals import too_large

PROBLEMS_LISTED = 100


async def post_events(reception: Reception, request: web.Request) -> web.Response:
    records = await reception.take(request, _read)
    unreadable = [(record, record.problem) for record in records if record.problem]
    problems = [
        {"line": line_of(record), "reason": problem.reason, "detail": problem.detail}
        for record, problem in unreadable[:PROBLEMS_LISTED]
    ]
    return web.json_response({"accepted": len(records), "unreadable": len(unreadable), "problems": problems})


def _read(body: BinaryIO) -> Iterator[Record]:
    return read_stream(body, "http", now=wall_clock(), refuse=_refuse, events_only=True)


def _refuse(error: InputError) -> NoReturn:
    """Of a stream that is said to hold events, only an oversize one is ever refused."""
    raise too_large(str(error))
