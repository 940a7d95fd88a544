"""Cutting JSON text at its messages, so that a message which has been seen before need not be parsed again."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from itertools import accumulate
from typing import Any, NamedTuple, overload

import msgspec

from toolwitness.dialects.fields import decoded, mapping
from toolwitness.dialects.requests import HISTORY_KEYS, SHARED_KEY
from toolwitness.events.bounds import MAX_PARTS, has_too_many_parts, is_deeper_than
from toolwitness.events.layout import MessageLayout
from toolwitness.events.record import MAX_DEPTH
from toolwitness.events.values import canonical, exact_json, loads
from toolwitness.history.reading.memo import Memo
from toolwitness.history.reading.recent import MessageRun, RecentRuns

SMALLEST_CUT = 4096  # bytes; below this, parsing everything is as quick

_MESSAGE_DEPTH = MAX_DEPTH - 3  # a message is inside an event, its request and the list
_MOST_COMMAS = 1_000_000  # each could start a slice, which takes far more memory than its text
_UNSETTLED = 4  # messages at the end of a history, among which cache markers move
_LIST_START = re.compile(rb"\A\s*\[\s*")
_PLACEHOLDER = "toolwitness: messages"
_SEPARATOR = re.compile(rb"\s*,\s*")
_SURROGATE_ESCAPE = re.compile(rb"\\u[dD][89a-fA-F]")
_KEYS = (SHARED_KEY, *(key for key in HISTORY_KEYS if key != SHARED_KEY))
_HISTORY_START = re.compile(rb'"(?:%b)"\s*:\s*\[\s*' % "|".join(_KEYS).encode())
_LISTS: list[Any] = [(key, list[msgspec.Raw] | None, None) for key in _KEYS]
_Request: Any = msgspec.defstruct("_Request", _LISTS)
_Event: Any = msgspec.defstruct("_Event", [*_LISTS, ("request", _Request | None, None)])
_SLICER: msgspec.json.Decoder[Any] = msgspec.json.Decoder(_Event | list[msgspec.Raw])


class MessageList(Sequence[Any]):
    """A history's messages, each known by a digest of its content and parsed only when it is asked for."""

    def __init__(self, digests: list[bytes], load: Callable[[int], Any], fingerprints: Sequence[int] = ()) -> None:
        self.digests = digests
        self.fingerprints = fingerprints  # one for each message, if it was cut from text
        self._load = load
        self._parsed: dict[int, Any] = {}

    @classmethod
    def of(cls, messages: Sequence[Any]) -> "MessageList":
        """The same for messages that are parsed already."""
        if isinstance(messages, MessageList):
            return messages
        texts = map(exact_json, messages)
        # A text shorter than a digest can be its own name.
        return cls([text if len(text) < 32 else sha256(text).digest() for text in texts], [*messages].__getitem__)

    def __len__(self) -> int:
        return len(self.digests)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | MessageList) and list(self) == list(other)

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    @overload
    def __getitem__(self, index: int) -> Any: ...

    @overload
    def __getitem__(self, index: slice) -> list[Any]: ...

    def __getitem__(self, index: int | slice) -> Any:
        places = range(len(self))[index]
        if isinstance(places, range):
            return [self[n] for n in places]
        if places not in self._parsed:
            self._parsed[places] = self._load(places)
        return self._parsed[places]


class _ParsedPiece(NamedTuple):
    """What is remembered of a piece that parsed, and was within the limits."""

    fingerprint: int
    containers: int  # at most this many objects and arrays


_PARSED = Memo[_ParsedPiece]()
_NO_RUN = MessageRun(memoryview(b""), b"", [], [], [], [])
_RECENT = RecentRuns()


@dataclass(slots=True)
class CutText:
    """JSON text, taken apart into its messages and the rest."""

    text: bytes
    rest: bytes  # the text, with one placeholder where the messages were
    path: tuple[str, ...]  # to the list of messages
    start: int  # of the first message
    separator: bytes
    offsets: list[int]  # of each message from `start`, and last of where another one would be
    known: MessageRun | None  # its first messages, if a recent text had them too
    layout: MessageLayout | None = None  # set by `complete`

    def complete(self, rest: Any) -> MessageList | None:
        """The messages, given the parsed `rest`. None if the text has to be parsed whole, as when a piece is faulty."""
        for key in self.path:
            rest = mapping(rest).get(key)
        if rest != [_PLACEHOLDER]:
            return None  # the same messages stand earlier in the text too, and those were cut out instead
        known = self.known or _NO_RUN
        first = len(known.digests)
        message = partial(_message, self.text, self.start, self.offsets, len(self.separator))
        texts = list(map(message, range(first, len(self.offsets) - 1)))
        digests = [sha256(text).digest() for text in texts]
        checked = _PARSED.get_all(digests)
        new = [n for n, each in enumerate(checked) if each is None]
        if has_too_many_parts(unknown := b"".join([texts[n] for n in new])):
            return None
        parsed: dict[int, Any] = {}
        for n in new:
            try:
                value = parsed[first + n] = loads(texts[n])
                text = canonical(value)
            except (ValueError, TypeError):
                return None
            containers = text.count(b"{") + text.count(b"[")
            if containers > _MESSAGE_DEPTH and is_deeper_than(value, _MESSAGE_DEPTH):
                return None
            checked[n] = _PARSED.put(digests[n], _ParsedPiece(hash(text), containers))
        hashes, sizes = zip(*checked, strict=True)
        digests, fingerprints, counts = (
            known.digests + digests,
            [*known.fingerprints, *hashes],
            [*known.containers, *sizes],
        )
        if (parts := sum(counts)) + len(self.rest) > MAX_PARTS and has_too_many_parts(self.rest, MAX_PARTS - parts):
            return None
        self._remember(digests, fingerprints, counts)
        end = self.start + self.offsets[-1] - len(self.separator)
        self.layout = MessageLayout(self.start, end, self.separator, message, digests, len(self.rest) + len(unknown))
        return MessageList(digests, lambda n: parsed[n] if n in parsed else loads(message(n)), fingerprints)

    def _remember(self, digests: list[bytes], fingerprints: list[int], containers: list[int]) -> None:
        if (settled := len(digests) - _UNSETTLED) > 0:
            run = MessageRun(
                text=memoryview(self.text)[self.start : self.start + self.offsets[settled]],
                separator=self.separator,
                offsets=self.offsets[:settled],
                digests=digests[:settled],
                fingerprints=fingerprints[:settled],
                containers=containers[:settled],
            )
            _RECENT.add(run, replacing=self.known)


def cut(text: bytes) -> CutText | None:
    """Cut an event, a request or a list of messages. None if it holds no history that is worth cutting."""
    if len(text) < SMALLEST_CUT:
        return None
    opening = _LIST_START.match(text) or _HISTORY_START.search(text)
    if opening and (known := _RECENT.find(text, start := opening.end())):
        # Only the remainder is sliced. The known messages then go back in front of the others.
        skipped = len(known.text)
        found = _cut_whole(text[:start] + text[start + skipped :])
        if found and found.start == start and found.separator == known.separator:
            found.text, found.known = text, known
            found.offsets = known.offsets + [skipped + offset for offset in found.offsets]
            return found
    return _cut_whole(text)


def _cut_whole(text: bytes) -> CutText | None:
    if len(text) > 2 * _MOST_COMMAS and text.count(b",") > _MOST_COMMAS:
        return None
    scanned = text
    try:
        try:
            found = _SLICER.decode(text)
        except msgspec.ValidationError:
            return None
        except msgspec.DecodeError:
            found = _SLICER.decode(scanned := _masked(text))
    except (ValueError, RecursionError):
        return None
    path, pieces = _longest_list(found)
    if not pieces:
        return None
    # The slices do not say where they are, so they are looked for. Every serialiser separates them all alike.
    start = scanned.find(bytes(memoryview(pieces[0])[:256]))
    after_first = _SEPARATOR.match(scanned, start + len(pieces[0]))
    separator = after_first[0] if after_first else b""
    if not scanned.startswith(joined := separator.join(pieces), start):
        return None
    offsets = list(accumulate((len(piece) + len(separator) for piece in pieces), initial=0))
    rest = b'%b"%b"%b' % (text[:start], _PLACEHOLDER.encode(), text[start + len(joined) :])
    return CutText(text, rest, path, start, separator, offsets, None)


def _message(text: bytes, start: int, offsets: list[int], gap: int, index: int) -> bytes:
    return text[start + offsets[index] : start + offsets[index + 1] - gap]


def decoded_lazily(value: Any) -> Any:
    """As `decoded`, but a long history in the text comes back as a MessageList."""
    if isinstance(value, str) and (text := cut(value.encode())) and len(text.path) < 2:
        rest = decoded(text.rest.decode())
        if messages := text.complete(rest):
            return rest | {text.path[0]: messages} if text.path else messages
    return decoded(value)


def fully_parsed(value: Any) -> Any:
    """A request or a list of messages as plain JSON values."""
    if isinstance(value, dict):
        lazy = {key: list(value[key]) for key in _KEYS if isinstance(value.get(key), MessageList)}
        return value | lazy if lazy else value
    return list(value) if isinstance(value, MessageList) else value


def fingerprint_of(value: Any) -> int:
    """A hash of an event or a request that is equal for equal values, cut or not. It holds within this process only."""
    return hash(canonical(_with_fingerprints(value)))


def _with_fingerprints(value: Any, *, nested: bool = False) -> Any:
    if isinstance(value, MessageList) and value.fingerprints:
        return [hash(tuple(value.fingerprints))]
    if isinstance(value, list | MessageList):
        return [hash(tuple(hash(canonical(message)) for message in value))]
    if nested or not isinstance(value, dict):
        return value
    changed = {key: _with_fingerprints(value[key], nested=True) for key in _KEYS if key in value}
    if "request" in value:
        changed["request"] = _with_fingerprints(value["request"])
    return value | changed if changed else value


def _longest_list(found: Any) -> tuple[tuple[str, ...], list[Any]]:
    if isinstance(found, list):
        return (), found
    lists: list[tuple[tuple[str, ...], Any]] = [((key,), getattr(found, key)) for key in _KEYS]
    lists += [(("request", key), getattr(found.request, key, None)) for key in _KEYS]
    return max(((path, pieces or []) for path, pieces in lists), key=lambda each: len(each[1]))


def _masked(text: bytes) -> bytes:
    """The text without what agents write but JSON forbids, at the same length, so that it can be sliced."""
    return _SURROGATE_ESCAPE.sub(rb"\\u00", text).replace(b"NaN", b"0  ").replace(b"Infinity", b"0       ")
