"""How a request is turned down."""

from collections.abc import Mapping
from http import HTTPStatus

from aiohttp import web


class Refusal(Exception):
    """Its message tells the sender what was wrong and what to do."""

    def __init__(self, status: HTTPStatus, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.headers = headers

    def response(self) -> web.Response:
        return web.json_response({"error": str(self)}, status=self.status, headers=self.headers)


def too_large(message: str) -> Refusal:
    return Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"{message} Nothing of this request was stored.")
