"""Cuts a stream into originals: lines, documents, or the elements of an array."""

from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from io import BytesIO
from itertools import chain, islice
from typing import BinaryIO

import msgspec

from toolwitness.events.record import MAX_EVENT_BYTES
from toolwitness.readers.forms import MESSAGE_LINES, recognise
from toolwitness.readers.parsing import Unparsed, parse
from toolwitness.readers.scanner import Frame, Scanner

_LONGEST_LINE = len(BOM_UTF8) + MAX_EVENT_BYTES + len(b"\r\n")
_LINES_SAMPLED = 64
_ELEMENTS_SAMPLED = 16
_GLANCE = 2**16


def frames(stream: BinaryIO) -> Iterator[Frame]:
    lines = iter(partial(stream.readline, _LONGEST_LINE), b"")
    head = BytesIO()
    if _is_json_lines(_sample(lines, head)):
        head.seek(0)
        return _lines(chain(iter(partial(head.readline, _LONGEST_LINE), b""), lines))
    text = head.getvalue().removeprefix(BOM_UTF8)
    return _documents(Scanner(text, stream), margin=text[: len(text) - len(text.lstrip())])


def _sample(lines: Iterator[bytes], head: BytesIO) -> Iterator[bytes]:
    """The first lines that are not blank, and an empty one if the stream ends there. `head` gets all that is read."""
    sampled = 0
    for line in lines:
        head.write(line)
        if text := line.removeprefix(BOM_UTF8).rstrip():
            sampled += 1
            yield text
        if sampled == _LINES_SAMPLED or head.tell() > MAX_EVENT_BYTES:
            return
    yield b""


def _is_json_lines(sample: Iterator[bytes]) -> bool:
    """Whether a line stands alone, as none can inside a document: there a comma or closing bracket must follow it."""
    line = next(sample, b"").lstrip()
    if line.startswith(b"{") and (len(line) >= MAX_EVENT_BYTES or _is_whole(line)):
        return True
    previous, line = b"", next(sample, b"")
    for following in sample:
        stands_alone = not previous.endswith(b",") and not following.lstrip().startswith((b",", b"]", b"}"))
        if stands_alone and line.startswith((b"{", b"[")) and _is_whole(line):
            return True
        previous, line = line, following
    return False


def _is_whole(text: bytes) -> bool:
    with suppress(ValueError, RecursionError):
        return bool(msgspec.json.decode(text, type=msgspec.Raw))  # which checks the syntax, and builds nothing
    value = parse(text)
    return type(value) is not Unparsed or value.past_limit


def _lines(lines: Iterable[bytes]) -> Iterator[Frame]:
    number, skipping = 0, False
    for line in lines:
        if skipping:
            skipping = not line.endswith(b"\n")
            continue
        number += 1
        text = line.rstrip(b"\r\n").removeprefix(BOM_UTF8)
        if len(text) > MAX_EVENT_BYTES:
            skipping = not line.endswith(b"\n")
            yield number, None
        elif first := text.lstrip()[:1]:
            if first == b"[" and (scanner := Scanner(text, line=number)).next_value() and _holds_records(scanner):
                yield from scanner.elements()
                yield from scanner.values()
            else:
                yield number, text


def _documents(scanner: Scanner, margin: bytes) -> Iterator[Frame]:
    """`margin` is the white space before the first document, which is kept if that document is the whole file."""
    is_first = True
    while first := scanner.next_value():
        if first == b"[" and _holds_records(scanner):
            yield from scanner.elements()
        else:
            line, text = scanner.take_value()
            if text and b"\n" in text:
                if not _is_whole(text):
                    # Its brackets cannot be trusted: what follows may be its inside, and must not be judged alone.
                    rest = scanner.take_until_document()[1]
                    text = None if rest is None or len(text) + len(rest) > MAX_EVENT_BYTES else text + rest
                if text and is_first and len(end := scanner.peek(_GLANCE)) < _GLANCE and not end.strip():
                    line, text = 1, margin + text + end
            yield line, text
        is_first = False


def _holds_records(scanner: Scanner) -> bool:
    """Whether the array that starts here is many records. Otherwise it is one: a history, or nothing known."""
    for size in (_GLANCE, MAX_EVENT_BYTES):
        head = scanner.peek(size)
        probe = Scanner(head)
        elements = [text or b"" for _, text in islice(probe.elements(), _ELEMENTS_SAMPLED)]
        values = []
        for element in elements:
            values.append(value := parse(element))
            if type(value) is not Unparsed and (form := recognise(value)):
                return form is not MESSAGE_LINES
        if len(head) < size or probe.peek(1) or any(type(value) is Unparsed and value.past_limit for value in values):
            break
    is_empty = not elements and b"]" in head
    return is_empty or any(element.startswith((b"{", b"[")) for element in elements)
