"""Masking on the way in. Text is masked before it is read, so nothing that derives from it holds a value."""

from collections.abc import Iterable, Iterator

from toolwitness.events.record import Record
from toolwitness.masking.masker import Masked, Masker
from toolwitness.readers.scanner import Frame


class MaskedFrames:
    """Masks one stream's frames, and then marks the records that were read from them."""

    def __init__(self, masker: Masker) -> None:
        self.masker = masker
        self._latest = Masked(b"", False)
        self._has_tokens = False

    def masked(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        for line, text in frames:
            if text is not None:
                self._latest = self.masker.mask(text)
                self._has_tokens |= self._latest.has_tokens
            yield line, text and self._latest.text

    def marked(self, records: Iterable[Record]) -> Iterator[Record]:
        for record in records:
            if record.original is self._latest.text:
                record.masked = self._latest.has_tokens
            elif self._has_tokens and not record.masked:  # it was held back, or is made of several frames
                record.masked = self.masker.mask(record.original).has_tokens
            yield record
