"""HAR files, as browsers and debugging proxies save them. Only their model calls are read, and no header is kept."""

import binascii
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from io import BytesIO
from typing import BinaryIO

from toolwitness.dialects.fields import Json, mapping, objects, word
from toolwitness.events.times import SECOND, to_micros
from toolwitness.events.values import digest_of
from toolwitness.gateway.calls import WireCall
from toolwitness.gateway.conversations import Conversations
from toolwitness.gateway.upstreams import Upstream, is_model_call
from toolwitness.readers.errors import InputError
from toolwitness.readers.validation import as_time
from toolwitness.recorder.encoding import encode

MAX_HAR_BYTES = 256 * 2**20
_START = re.compile(rb'\W{0,20}"log"\s*:\s*\{\s*"(?:version|creator|entries|pages|browser)"')
_NO_CALLS = ("GET", "HEAD", "OPTIONS", "DELETE")  # methods
_UNPACKED = "content-encoding"  # a HAR holds bodies unpacked


def is_har(name: str, head: bytes) -> bool:
    return name.lower().removesuffix(".gz").removesuffix(".zst").endswith(".har") or bool(_START.match(head))


def events_of(stream: BinaryIO, name: str) -> BinaryIO:
    """As JSON Lines, with a line for each entry: a blank one for each that is no model call. Raises InputError."""
    if len(text := stream.read(MAX_HAR_BYTES + 1)) > MAX_HAR_BYTES:
        raise InputError(
            f"{name}: not read, because it is larger than {MAX_HAR_BYTES // 2**20} MiB. Save fewer requests."
        )
    try:
        entries = objects(mapping(mapping(json.loads(text)).get("log")).get("entries"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name}: not read, because it is no whole HAR file ({error}). Save it again.") from None
    calls = {number: call for number, entry in entries if (call := _call(entry, f"{name}: entry {number + 1}"))}
    if not calls:
        raise InputError(f"{name}: none of its {len(entries):,} requests is a model call.")
    lines = dict(_lines(calls))
    unseen = (_unseen(call) for call in calls.values() if call.answer_text is None and call.status in range(200, 300))
    return BytesIO(b"\n".join([*(lines.get(number, b"") for number in range(max(lines) + 1)), *unseen]))


def _lines(calls: dict[int, WireCall]) -> Iterator[tuple[int, bytes]]:
    conversations = Conversations()
    for number, call in sorted(calls.items(), key=lambda each: each[1].time):
        call.filing = conversations.place(call)
        fields = {"type": "model.call", **call.filing, **call.fields, "request": call.recorded_request}
        yield number, encode({key: value for key, value in fields.items() if value is not None})


def _unseen(call: WireCall) -> bytes:
    about = {"id": f"{call.id}-answer", "time": call.time, "conversation": (call.filing or {}).get("conversation")}
    check = {"name": "gateway", "subject": call.id, "verdict": "unobservable", "reason": "response_not_recorded"}
    return encode({"type": "check.result", **about, **check, "detail": "The HAR file was saved without it."})


def _call(entry: Json, where: str) -> WireCall | None:
    request, response = mapping(entry.get("request")), mapping(entry.get("response"))
    if word(request.get("method")).upper() in _NO_CALLS or not is_model_call(url := word(request.get("url"))):
        return None
    try:
        time = to_micros(as_time(entry.get("startedDateTime"))) / SECOND
    except ValueError:
        raise InputError(f"{where} has no `startedDateTime` that can be read, so the file was not read.") from None
    body, received = _body(mapping(request.get("postData"))), _body(mapping(response.get("content")))
    name = f"har-{digest_of([time, url.partition('?')[0], sha256(body or b'').hexdigest()])}"
    call = WireCall(name, time, Upstream(url), url, _headers(request), body, answer_headers=_headers(response))
    call.status = status if type(status := response.get("status")) is int and 0 <= status < 1000 else None
    call.received, call.is_whole = None if received is None else bytearray(received), True
    return call


def _headers(message: Json) -> dict[str, str]:
    pairs = ((word(each.get("name")).lower(), word(each.get("value"))) for _, each in objects(message.get("headers")))
    return {name: value for name, value in pairs if name != _UNPACKED}


def _body(content: Json) -> bytes | None:
    if text := word(content.get("text")):
        with suppress(ValueError):
            return binascii.a2b_base64(text) if content.get("encoding") == "base64" else text.encode(errors="replace")
    return None
