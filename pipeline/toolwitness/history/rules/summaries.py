"""The little that judging needs of a call, a result or a block: figures and excerpts, never the payload."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, TypeAlias, cast

from msgspec import Struct

from toolwitness.dialects.fields import compact
from toolwitness.dialects.frameworks.interruptions import is_denial
from toolwitness.dialects.frameworks.markers import Marker, find_marker
from toolwitness.dialects.shape import Block, Call, Part, Path, Result, Role, Turn
from toolwitness.events.bounds import interned, shortened
from toolwitness.events.masks import without_tokens
from toolwitness.events.values import as_text, canonical, digest_of, excerpt
from toolwitness.history.reading.arguments import argument_fault, arguments_value, damaged_by_logger
from toolwitness.history.rules.mangling import mangling
from toolwitness.history.rules.pairing import Fault, Pair
from toolwitness.history.rules.sketches import Sketch, sketch_of, values_of
from toolwitness.history.schemas.misfits import Misfit

CountTokens: TypeAlias = Callable[[str], int | None]

SUSPECT_KINDS = ("artifact", "foreign", "foreign_tool", "unknown_tool")  # the blocks that can break a rule
_FEWEST_BYTES_COUNTED = 4096  # the words of a shorter result settle too little to be worth counting
_CODE_KEYS = frozenset({"command", "commands", "cmd", "code", "script"})
_WORDS_STEP = 2**20
_ENTRY_BYTES = 50
_INCIDENTAL = ("index", "cache_control")  # adapters add and drop these as they pass a block on
_CACHE_MARKER = re.compile(rb'"cache_control":\{[^{}]*\},?')
_SIGNATURE_MARKS = ('"signature":', '"redacted_thinking"', '"redactedContent":')


class TextSize(Struct, frozen=True, gc=False):
    """The size of a result's text."""

    chars: int
    bytes: int
    tokens: int | None  # by the configured tokenizer
    marker: Marker | None  # the note that a framework left when it cut the text
    signature: int  # equal for equal texts, within this process only
    sketch: Sketch
    words: int = 0  # at least; a text has no fewer tokens than words
    is_denial: bool = False  # a framework's note that a person denied the call
    masked_bytes: int = 0  # of masked values, which `tokens` counts as one each


class CallSummary(Struct, frozen=True, gc=False):
    tool: str | None
    signature: int  # equal for an equal tool and arguments, within this process only
    argument_fault: str | None = None  # what is wrong with the arguments
    arguments: str | None = None  # an excerpt, kept only where they are broken or cut off
    cut_off: bool = False
    asynchronous: bool = False
    free_text: bool = False  # the tool takes text, not JSON
    damaged: bool = False  # a logger cut or redacted the arguments
    misfit: Misfit | None = None  # only in a reply
    withdrawn: bool = False
    runs_code: bool = False  # as its arguments' names suggest
    values: bytes | None = None  # see `values_of`; only in a reply or a history

    @property
    def reasons(self) -> tuple[str, ...]:
        """The blocks of the `arguments` check that the call shows by itself, the one that decides first."""
        return ("invalid_arguments",) * bool(self.argument_fault) + ("truncated_arguments",) * self.cut_off


class BlockSummary(Struct, frozen=True, gc=False):
    digest: str  # of its content, never of its position
    tool: str | None
    has_text: bool


class ResultSummary(Struct, frozen=True, gc=False):
    path: Path
    size: TextSize | None  # None if the text was not recorded
    added: bool
    is_error: bool
    mangled: str | None = None  # what it is in place of the tool's value
    has_media: bool = False

    @property
    def chars(self) -> int:
        return self.size.chars if self.size else -1


class PairSummary(Struct, frozen=True, gc=False):
    """A `Pair` without its payloads."""

    call_id: str  # or, where there is none, a digest of the name and arguments
    has_id: bool
    tool: str | None
    call: CallSummary | None
    call_path: Path | None
    result: ResultSummary | None
    round: int
    faults: tuple[Fault, ...]
    gap: Literal["pending", "hidden"] | None

    @property
    def has_block(self) -> bool:
        return bool(self.faults or (self.call and self.call.argument_fault))

    @property
    def is_sound(self) -> bool:
        """It has both halves, and nothing is wrong with either."""
        return bool(self.call and self.result and not (self.faults or self.call.argument_fault or self.call.cut_off))


@dataclass(slots=True, kw_only=True)
class _StrippedCall(Call):
    summary: CallSummary
    identity: str  # its id or, if it has none, a digest of its name and arguments
    digest: str


@dataclass(slots=True, kw_only=True)
class _StrippedResult(Result):
    size: TextSize | None
    mangled: str | None


@dataclass(slots=True, kw_only=True)
class _StrippedBlock(Block):
    summary: BlockSummary | None  # only for a suspect
    is_signed: bool


class Sizes:
    """Measures a conversation's results. A text is measured once, however many events and histories show it."""

    def __init__(self, count_tokens: CountTokens | None) -> None:
        self.memory = 0
        self._count_tokens = count_tokens
        self._known: dict[int, TextSize] = {}  # by signature

    def of(self, text: str | None, *, has_count: bool = False) -> TextSize | None:
        """With `has_count` its tokens are not counted, since its producer has done so."""
        if text is None:
            return None
        is_shared = not (has_count and self._count_tokens)
        # Two texts can have the same bytes in memory, and so the same hash, if their characters differ in width.
        if is_shared and (size := self._known.get(hash(text))) and size.chars == len(text):
            return size
        size = _measure(text, self._count_tokens if is_shared else None)
        self.memory += _ENTRY_BYTES + len(size.sketch.sample)
        if is_shared:
            self._known[size.signature] = size
        return size


def _measure(text: str, count_tokens: CountTokens | None) -> TextSize:
    size = len(text) if text.isascii() else len(text.encode(errors="surrogatepass"))
    counted, masked_bytes = without_tokens(text) if count_tokens else (text, 0)
    tokens = count_tokens(counted) if count_tokens else None
    words = count_words(text) if tokens is None and size >= _FEWEST_BYTES_COUNTED else 0
    marker, sketch = find_marker(text), sketch_of(text)
    return TextSize(len(text), size, tokens, marker, hash(text), sketch, words, is_denial(text), masked_bytes)


def count_words(text: str) -> int:
    """Counted in steps, to bound the memory. A step may begin inside a word, so each later one counts one less."""
    starts = range(0, len(text), _WORDS_STEP)
    return max(sum(len(text[start : start + _WORDS_STEP].split()) - bool(start) for start in starts), 0)


def summarise_call(call: Call) -> CallSummary:
    fault, arguments = None if call.withdrawn else argument_fault(call), call.arguments
    value = arguments if type(arguments) is dict else arguments_value(arguments)
    return CallSummary(
        tool=call.tool,
        signature=hash((call.tool, canonical(value))),
        argument_fault=fault,
        arguments=excerpt(as_text(arguments), 500) if fault or call.cut_off else None,
        cut_off=call.cut_off,
        asynchronous=call.asynchronous,
        free_text=call.free_text,
        damaged=damaged_by_logger(call),
        withdrawn=call.withdrawn,
        runs_code=call.free_text or (type(value) is dict and not _CODE_KEYS.isdisjoint(value)),
        values=values_of(value) if call.path and type(value) is dict and not call.server else None,
    )


def summarise_block(block: Block) -> BlockSummary:
    if isinstance(block, _StrippedBlock) and block.summary:
        return block.summary
    raw = block.raw if isinstance(block.raw, dict) else {"value": block.raw}
    content = {key: value for key, value in raw.items() if key not in _INCIDENTAL and value is not None}
    tool = raw.get("name")
    return BlockSummary(_digest(content), shortened(tool) if isinstance(tool, str) else None, "text" in raw)


def call_digest(call: Call) -> str:
    return call.digest if isinstance(call, _StrippedCall) else _digest([call.id, call.tool, call.arguments])


def unmarked_json(value: Any) -> bytes:
    """Equal for equal values, wherever their cache markers are."""
    return _CACHE_MARKER.sub(b"", canonical(value)).replace(b",}", b"}")


def values_bytes(turn: Turn | None) -> int:
    """What a stripped turn holds that grows with its calls' arguments."""
    parts = turn.parts if turn else ()
    return sum(len(part.summary.values or b"") for part in parts if isinstance(part, _StrippedCall))


def is_signed_thinking(block: Block) -> bool:
    if isinstance(block, _StrippedBlock):
        return block.is_signed
    written = (compact(block.raw) or "") if block.kind == "thinking" else ""
    return any(mark in written for mark in _SIGNATURE_MARKS)


def stripped(turn: Turn, sizes: Sizes) -> Turn:
    """A copy that can be paired and checked like the turn itself, but is small enough to keep.

    Each payload gives way to its summary, and overlong ids and names are shortened.
    """
    return Turn(_shared(turn.path), cast(Role, interned(turn.role)), [_strip(part, sizes) for part in turn.parts])


def summarise_pair(pair: Pair) -> PairSummary:
    """For a pair of stripped turns."""
    call, first, result = pair.call, pair.first, None
    assert call is None or isinstance(call, _StrippedCall)
    if results := [each for each in pair.results if isinstance(each, _StrippedResult)]:
        # A placeholder counts only where the call has no other result.
        best = max(results, key=lambda each: (not each.added, each.size.chars if each.size else 0))
        result = ResultSummary(best.path, best.size, best.added, best.is_error, best.mangled, best.has_media)
    return PairSummary(
        call_id=call.identity if call else first.id or digest_of([first.tool, None]),
        has_id=bool(first.id),
        tool=first.tool,
        call=call.summary if call else None,
        call_path=call.path if call else None,
        result=result,
        round=pair.round,
        faults=pair.faults,
        gap=pair.gap,
    )


def _strip(part: Part, sizes: Sizes) -> Part:
    fields = {name: getattr(part, name) for name in part.__slots__}
    fields["path"] = _shared(part.path)
    if isinstance(part, Block):
        summary = summarise_block(part) if part.kind in SUSPECT_KINDS else None
        fields |= {"raw": None, "type": interned(part.type)}
        return _StrippedBlock(**fields, summary=summary, is_signed=is_signed_thinking(part))
    fields |= {"id": part.id and interned(part.id), "tool": part.tool and interned(part.tool)}
    if isinstance(part, Result):
        fields["text"] = str(hash(part.text)) if part.may_repeat else None  # enough to tell its reports apart
        mangled = None if part.server else mangling(part.text)
        return _StrippedResult(**fields, size=sizes.of(part.text), mangled=mangled)
    call = Call(**fields)
    identity = call.id or digest_of([call.tool, arguments_value(call.arguments)])
    fields["arguments"] = None
    return _StrippedCall(**fields, summary=summarise_call(call), identity=identity, digest=call_digest(call))


@lru_cache(maxsize=4096)
def _shared(path: Path) -> Path:
    """One copy for all conversations."""
    return path


def _digest(content: Any) -> str:
    try:
        return digest_of(content)
    except TypeError:
        return digest_of("nested too deeply")
