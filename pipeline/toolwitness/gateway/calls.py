"""One model call as it passed on the wire, and the event that it makes. No header and no credential is in that."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from io import BytesIO
from typing import Any

import orjson

from toolwitness.dialects.detection import read_url
from toolwitness.dialects.fields import Json, identifier, mapping
from toolwitness.events.models import ModelCall
from toolwitness.events.record import MAX_EVENT_BYTES
from toolwitness.gateway.upstreams import Upstream
from toolwitness.history.reading.exchange import ExchangeReader, History
from toolwitness.history.reading.raw_messages import decoded_lazily
from toolwitness.history.rules.summaries import unmarked_json
from toolwitness.integrations.answers import MAX_RESPONSE_BYTES, with_answer
from toolwitness.integrations.credentials import Credentials, bare_url
from toolwitness.recorder.events import ModelCallFields

_PIECE_BYTES = 2**16


@dataclass(eq=False)
class WireCall:
    """Its cached properties are for when it has ended, apart from those of its request."""

    id: str
    time: float
    upstream: Upstream
    url: str
    headers: Mapping[str, str]  # the request's, whose names must be found in lower case
    body: bytes | None  # as sent; None if it is too long to record
    status: int | None = None
    answer_headers: Mapping[str, str] = field(default_factory=dict)
    received: bytearray | None = field(default_factory=bytearray)  # None once it is too long
    is_whole: bool = False
    error: Exception | None = None
    instead_of: "WireCall | None" = None  # the client's own, if this is its mended copy
    filing: ModelCallFields | None = None  # its conversation and the like, once they have been worked out
    _hashes: dict[int, int] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return len(self.body or b"") + len(self.received or b"")

    def receive(self, piece: bytes) -> None:
        if self.received is not None and len(self.received) + len(piece) <= MAX_RESPONSE_BYTES:
            self.received += piece
        else:
            self.received = None

    @cached_property
    def text(self) -> str | None:
        return _text(self.body, self.headers, MAX_EVENT_BYTES)

    @cached_property
    def request(self) -> Json:
        """Its long history is parsed only where it is asked for."""
        return mapping(decoded_lazily(self.text))

    @cached_property
    def history(self) -> History | None:
        """As the client has it."""
        return (
            self.instead_of.history if self.instead_of else ExchangeReader().read(self.as_event(answered=False)).history
        )

    def exact_request(self) -> Json:
        """For a copy that is sent or kept. The quicker parser rounds integers of more than 64 bits."""
        return mapping(json.loads((self.text or "{}").removeprefix("\ufeff")))

    def hash_of_message(self, index: int) -> int:
        if index not in self._hashes and self.history:
            self._hashes[index] = hash(unmarked_json(self.history.messages[index]))
        return self._hashes[index]

    @cached_property
    def answer_text(self) -> str | None:
        is_binary = "amazon.eventstream" in self.answer_headers.get("content-type", "")
        return None if is_binary else _text(self.received, self.answer_headers, MAX_RESPONSE_BYTES)

    @cached_property
    def credentials(self) -> Credentials:
        credentials = Credentials()
        credentials.note_request(self.url, self.headers.items())
        return credentials

    @cached_property
    def recorded_request(self) -> Any:
        """The same bytes, unless they hold a credential."""
        credentials, text = self.credentials, self.text
        if not (self.request and text):
            return credentials.hide(text)
        if credentials.without_fields(self.request) != self.request or credentials.are_in(text):
            return credentials.hide(credentials.without_fields(self.exact_request()))
        return orjson.Fragment(text) if text[0] == "{" and "\n" not in text and "\r" not in text else text

    @cached_property
    def route(self) -> ModelCallFields:
        model = identifier(self.request.get("model")) or read_url(self.url).model
        return {"url": self.credentials.hide(bare_url(self.url)), "provider": self.upstream.provider_of(model)}

    @cached_property
    def fields(self) -> ModelCallFields:
        """All but its request and its conversation."""
        self.recorded_request  # noqa: B018 (the credentials in its fields must be known before its answer is read)
        fields: ModelCallFields = {"id": self.id, "time": self.time, "status": self.status, **self.route}
        kind = self.answer_headers.get("content-type", "")
        return with_answer(fields, self.answer_text, kind, self.credentials, whole=self.is_whole, error=self.error)

    def as_event(self, *, answered: bool = True) -> ModelCall:
        """For reading and mending. Its request still has its credentials."""
        return ModelCall.model_construct(request=self.request, **(self.fields if answered else self.route))


def _text(body: bytes | bytearray | None, headers: Mapping[str, str], limit: int) -> str | None:
    """None past the limit. Of a compressed body that broke off, it is what can be read."""
    if body and (encoding := headers.get("content-encoding")):
        from urllib3 import HTTPResponse
        from urllib3.exceptions import DecodeError

        packed, body = HTTPResponse(BytesIO(body), {"content-encoding": encoding}, preload_content=False), bytearray()
        with suppress(DecodeError):
            for piece in packed.stream(_PIECE_BYTES, decode_content=True):
                body += piece
                if len(body) > limit:
                    return None
    return None if body is None else body.decode(errors="replace")
