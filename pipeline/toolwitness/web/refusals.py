"""How a request is turned down."""

import logging
from collections.abc import Mapping
from http import HTTPStatus

from aiohttp import hdrs, web

from toolwitness.stream.intake import Busy, Oversize
from toolwitness.stream.telemetry import Telemetry

logger = logging.getLogger(__name__)

RETRY_SECONDS = 1


class Refusal(Exception):
    """Its message tells the sender what was wrong and what to do."""

    def __init__(self, status: HTTPStatus, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.headers = headers

    def response(self) -> web.Response:
        return web.json_response({"error": str(self)}, status=self.status, headers=self.headers)


def refusal_for(error: Exception, telemetry: Telemetry, where: str) -> Refusal:
    """What the sender is told of an error. This counts a pushback, and logs a bug."""
    if isinstance(error, Refusal):
        return error
    if isinstance(error, Oversize):
        return Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, str(error))
    if isinstance(error, Busy):
        telemetry.pushed_back()
        return try_later(str(error))
    logger.error("A bug in toolwitness, in %s", where, exc_info=error)
    return Refusal(HTTPStatus.INTERNAL_SERVER_ERROR, "This is a bug in toolwitness. The server's log has more.")


def try_later(message: str) -> Refusal:
    return Refusal(HTTPStatus.SERVICE_UNAVAILABLE, message, {hdrs.RETRY_AFTER: str(RETRY_SECONDS)})


def too_large(message: str) -> Refusal:
    return Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"{message} Nothing of this request was stored.")
