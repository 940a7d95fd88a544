"""Follows one HTTP request to a model, and records it as a `model.call` when it ends."""

import logging
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from contextvars import ContextVar
from types import ModuleType
from typing import Any, cast

from toolwitness.dialects.fields import decoded
from toolwitness.integrations.answers import MAX_RESPONSE_BYTES, NOT_RECORDED, with_answer
from toolwitness.integrations.credentials import Credentials, bare_url
from toolwitness.recorder import Recorder
from toolwitness.recorder.events import ModelCallFields
from toolwitness.recorder.reporter import new_id

logger = logging.getLogger(__name__)


_ENDPOINTS = {
    "openai-chat": re.compile(r"/chat/completions$"),
    "openai-responses": re.compile(r"/responses$"),
    "anthropic": re.compile(r"/v1/messages$|(?<!count-tokens):(streamR|r)awPredict$|/invoke(-with-response-stream)?$"),
}
# The id of the previous request. An SDK retries in the same thread or task, before that makes any other call.
_previous: ContextVar[str | None] = ContextVar("toolwitness_attempt", default=None)


def begin(request: Any, recorder: Recorder, gateway: str | None, library: ModuleType) -> "RecordedRequest | None":
    """Start recording a request, or return None if it is not a model call."""
    dialect = next((name for name, path in _ENDPOINTS.items() if path.search(request.url.path)), None)
    if request.method != "POST" or dialect is None:
        return None
    event_id, is_retry = new_id(), request.headers.get("x-stainless-retry-count", "0") != "0"
    fields: ModelCallFields = {
        **cast(ModelCallFields, recorder.envelope()),
        "id": event_id,
        "time": time.time(),
        "dialect": dialect,
        "gateway": gateway,
        "retry_of": _previous.get() if is_retry else None,
    }
    _previous.set(event_id)
    return RecordedRequest(request, recorder, fields, library)


class RecordedRequest:
    def __init__(self, request: Any, recorder: Recorder, fields: ModelCallFields, library: ModuleType) -> None:
        self._unrecorded = [request]
        self._recorder, self._fields, self._library = recorder, fields, library
        self._credentials = Credentials()
        self._credentials.note_request(str(request.url), request.headers.items())
        self._kind = self._encoding = ""
        self._body: bytearray | None = bytearray()  # None once it is too long, or recorded

    def answered(self, status: int, headers: Mapping[str, str], *, decoded: bool) -> None:
        self._fields["status"] = status
        self._kind = headers.get("content-type", "")
        self._encoding = "" if decoded else headers.get("content-encoding", "")

    def received(self, piece: bytes) -> None:
        if self._body is not None and len(self._body) + len(piece) <= MAX_RESPONSE_BYTES:
            self._body += piece
        else:
            self._body = None

    def end(self, *, whole: bool = False, error: Exception | None = None) -> None:
        """Record the model call. Only the first call of this method does anything, and it never raises."""
        try:
            request = self._unrecorded.pop()
        except IndexError:
            return
        try:
            self._record(request, whole, error)
        except Exception as failure:
            logger.warning("A model call could not be recorded: %s", type(failure).__name__)
            self._report("call_not_recorded", f"Capturing it raised {type(failure).__name__}.")
        self._body = None

    def _record(self, request: Any, whole: bool, error: Exception | None) -> None:
        credentials, fields = self._credentials, self._fields
        credentials.note_request(
            str(request.url), request.headers.items()
        )  # again: authentication may have replaced a header
        body = credentials.hide(credentials.without_fields(decoded(request.content.decode(errors="replace"))))
        fields["url"] = credentials.hide(bare_url(str(request.url)))
        text = self._text()
        if text is None:
            self._report("response_not_recorded", NOT_RECORDED)
        fields = with_answer(fields, text, self._kind, credentials, whole=whole, error=error)
        self._recorder.model_call(body, **fields)

    def _text(self) -> str | None:
        if self._body is None or "amazon.eventstream" in self._kind:
            return None
        if self._encoding:
            raw, self._body = bytes(self._body), bytearray()
            # In small pieces, since a little compressed data can unpack to a lot.
            pieces = (raw[start : start + 1024] for start in range(0, len(raw), 1024))
            copy = self._library.Response(200, headers={"content-encoding": self._encoding}, content=pieces)
            with suppress(self._library.DecodingError):  # keep what can be decoded of a truncated body
                for piece in copy.iter_bytes():
                    self.received(piece)
                    if self._body is None:
                        return None
        return self._body.decode(errors="replace")

    def _report(self, reason: str, detail: str) -> None:
        fields = self._fields
        self._recorder.check_result(
            "capture",
            str(fields["id"]),
            "unobservable",
            reason,
            detail=detail,
            conversation=fields.get("conversation"),
            agent=fields.get("agent"),
        )
