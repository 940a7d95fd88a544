"""Masking on the way in, in two steps.

What needs the key is masked before the text is read, so that nothing which derives from the text confirms a guess.
Credentials are masked once it has been read. So an original that is named after its content has the same name whether
or not they are masked, and is known again in a store that has it in clear.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache

from toolwitness.events.record import Record
from toolwitness.events.times import Micros
from toolwitness.events.values import canonical, loads
from toolwitness.masking.masker import Masker
from toolwitness.masking.scanning import Masked
from toolwitness.readers.otlp.exports import ExportError, Item, items_of
from toolwitness.readers.otlp.records import ExportReader, read_item
from toolwitness.readers.records import revive
from toolwitness.readers.scanner import Frame


class MaskedFrames:
    """The first step for one stream: it masks the frames, and then marks the records that were read from them."""

    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        self._latest = Masked(b"", False)
        self._has_tokens = False

    def masked(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        for line, text in frames:
            if text is not None:
                self._latest = self._masker.mask_keyed(text)
                self._has_tokens |= self._latest.has_tokens
            yield line, text and self._latest.text

    def marked(self, records: Iterable[Record]) -> Iterator[Record]:
        for record in records:
            if record.original is self._latest.text:
                record.masked = self._latest.has_tokens
            elif self._has_tokens and not record.masked:  # it was held back, or is made of several frames
                record.masked = self._masker.mask_keyed(record.original).has_tokens
            yield record


class MaskedExportReader(ExportReader):
    """Both steps, for each span and log record."""

    def __init__(self, masker: Masker | None) -> None:
        super().__init__()
        self._masker = masker
        self._mask_name = lru_cache(64)(masker.mask_name) if masker else str

    def _shown(self, name: str) -> str:
        return super()._shown(self._mask_name(name))

    def _read(self, item: Item, source: str, now: Micros) -> Record | None:
        if (masker := self._masker) is None:
            return read_item(item, source, now)
        record = _read_keyed(item, source, now, masker) if masker.rules.needs_key else read_item(item, source, now)
        return record and without_credentials(record, masker)


def _read_keyed(item: Item, source: str, now: Micros, masker: Masker) -> Record | None:
    text, has_tokens = masker.mask_keyed(clear := canonical(item.alone()))
    masked = item if text is clear else next(items_of(loads(text)), None)
    if masked is None:
        raise ExportError("a pattern in mask_patterns matches the names of its fields")
    if record := read_item(masked, source, now):
        # The record of an agent's or a step's span keeps only a part of it.
        record.masked = has_tokens and (record.original == text or masker.mask_keyed(record.original).has_tokens)
    return record


def without_credentials(record: Record, masker: Masker) -> Record:
    """The second step."""
    text, has_tokens = masker.mask_credentials(record.original, record.layout)
    if text is record.original:
        record.masked |= has_tokens
        return record
    conversation, name = map(masker.mask_name, (record.conversation, record.id))
    masked = revive(text, form=record.form, conversation=conversation, id=name, time=record.time, source=record.source)
    masked.masked, masked.clear_digest = True, record.digest
    return masked
