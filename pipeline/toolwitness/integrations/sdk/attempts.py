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
from toolwitness.integrations.credentials import Credentials, bare_url
from toolwitness.integrations.unfinished import abandoned
from toolwitness.recorder import Recorder
from toolwitness.recorder.events import ModelCallFields
from toolwitness.recorder.recorder import new_id

logger = logging.getLogger(__name__)

MAX_RESPONSE_BYTES = 16 * 1024 * 1024

_ENDPOINTS = {
    "openai-chat": re.compile(r"/chat/completions$"),
    "openai-responses": re.compile(r"/responses$"),
    "anthropic": re.compile(r"/v1/messages$|(?<!count-tokens):(streamR|r)awPredict$|/invoke(-with-response-stream)?$"),
}
# Quotes inside a reply's text are escaped, so only the stream's own fields can match.
_STREAM_OVER = re.compile(
    r'^data: ?\[DONE\]|"(finish|stop)_reason": ?"|"error": ?[{"]'
    r'|"type": ?"(message_stop|error|response\.(completed|incomplete|failed))"',
    re.MULTILINE,
)
_STREAM_EVENT = re.compile(r"^data:", re.MULTILINE)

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
        self._credentials.note_request(request)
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
        credentials.note_request(request)  # again: authentication may have replaced a header
        body = credentials.hide(credentials.without_fields(decoded(request.content.decode(errors="replace"))))
        fields["url"] = credentials.hide(bare_url(str(request.url)))
        text = self._text()
        streamed = "event-stream" in self._kind or bool(text and text.startswith(("data:", "event:")))
        if error:
            fields["error"] = credentials.hide_in_error(f"{type(error).__name__}: {error}")
            fields["chunks"] = len(_STREAM_EVENT.findall(text)) if text else None
        if text is None:
            self._report("response_not_recorded", f"It is binary, or longer than {MAX_RESPONSE_BYTES:,} bytes.")
        elif (fields.get("status") or 0) >= 300:
            fields["response"] = decoded(credentials.hide_in_error(text)) or None
        elif streamed and (whole or error or _STREAM_OVER.search(text)):
            fields["response"] = credentials.hide(text)
        elif whole:
            fields["response"] = credentials.hide(decoded(text))
        elif not error:
            fields = abandoned(fields)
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
