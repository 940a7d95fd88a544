"""`toolwitness` with a planted bug: a worker commits a batch's offsets before it stores the batch."""

from toolwitness.cli import main
from toolwitness.stream.kafka.worker import Worker

if __name__ == "__main__":
    Worker._store, Worker._commit = Worker._commit, Worker._store
    main()
