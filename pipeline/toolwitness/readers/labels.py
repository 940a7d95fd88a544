"""Labels for records whose originals cannot hold any."""

from collections.abc import Iterable, Iterator, Mapping

from toolwitness.events.record import LINK, Record
from toolwitness.events.values import canonical
from toolwitness.masking.masker import Masker
from toolwitness.readers.forms import LABELS
from toolwitness.readers.records import read_form


def with_labels(records: Iterable[Record], labels: Mapping[str, str], masker: Masker | None) -> Iterator[Record]:
    """One more record for each conversation, which is the same at every import."""
    seen, masked = set(), {name: masker.mask_name(value) if masker else value for name, value in labels.items()}
    for record in records:
        # A span that names no conversation may yet move to another.
        is_filed = record.type != LINK and not (record.place and not record.place.names_conversation)
        if labels and is_filed and record.conversation not in seen:
            seen.add(record.conversation)
            original = canonical({"conversation": record.conversation, "labels": masked})
            label = read_form(original, LABELS.name, record.source, record.time)
            label.masked = masked != labels
            yield label
        yield record
