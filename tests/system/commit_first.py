"""`toolwitness` with a planted bug: a worker commits a batch's offsets before it stores the batch."""

from toolwitness.cli import main
from toolwitness.stream.kafka.worker import Worker


async def commit_and_store(worker, delivery):
    await worker._commit()
    await worker._store(delivery)


if __name__ == "__main__":
    Worker._deliver = commit_and_store
    main()
