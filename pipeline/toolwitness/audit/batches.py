"""Batches that are large enough to be cheap, and small enough to bound memory."""

from collections.abc import Iterable, Iterator

from toolwitness.events.record import Record

BATCH_RECORDS = 20_000
BATCH_BYTES = 32 * 1024 * 1024


def batched(records: Iterable[Record]) -> Iterator[list[Record]]:
    batch: list[Record] = []
    size = 0
    for record in records:
        batch.append(record)
        size += len(record.original)
        if len(batch) >= BATCH_RECORDS or size >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
