"""Batches that are large enough to be cheap, and small enough to bound memory."""

from collections.abc import Iterable, Iterator, Sequence

from toolwitness.events.record import Record

BATCH_RECORDS = 20_000
BATCH_BYTES = 32 * 1024 * 1024

# A batch's conversations are looked up in one query, and ClickHouse takes many times a name's length to parse it.
_BYTES_PER_NAME_CHARACTER = 8


def batched(records: Iterable[Record]) -> Iterator[list[Record]]:
    batch: list[Record] = []
    size = 0
    for record in records:
        batch.append(record)
        size += len(record.original) + _BYTES_PER_NAME_CHARACTER * len(record.conversation)
        if len(batch) >= BATCH_RECORDS or size >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def load_of(records: Sequence[Record]) -> float:
    """How many batches they fill."""
    size = sum(len(record.original) + _BYTES_PER_NAME_CHARACTER * len(record.conversation) for record in records)
    return max(len(records) / BATCH_RECORDS, size / BATCH_BYTES)
