"""How long a search takes over a large store: `python -m tests.benchmarks.search [FINDINGS]`.

The store is the demo week, with its findings, events and messages copied until it has that many findings.
"""

import statistics
import sys
import time
from tempfile import TemporaryDirectory

from tests.benchmarks.stores import multiplied_week
from toolwitness.store import open_store
from toolwitness.store.reads.filters import FindingFilter
from toolwitness.store.reads.search import list_conversations, search, unsearched_notice

RUNS = 3
TEXTS = ("", "zeppelin", "parcel late", "the", "배송", "0af7651916cd43dd8448eb211c80319c")


def main(findings=1_000_000):
    with TemporaryDirectory() as folder, open_store(folder, create=True) as store:
        database = store.database
        print(f"{multiplied_week(store, int(findings)):,} findings")
        [(copies,)] = database.rows(
            "SELECT uniqExact(splitByChar('-', conversation)[2]) FROM findings WHERE startsWith(conversation, 'copy-')"
        )
        for table in ("stored_events", "stored_messages", "stored_pieces"):
            database.command(f"""INSERT INTO {table}
                SELECT t.* REPLACE (concat('copy-', toString(number), '-', t.conversation) AS conversation)
                FROM (SELECT * FROM {table} FINAL) AS t CROSS JOIN numbers({copies}) AS n""")
            print(f"{next(iter(list(database.rows(f'SELECT count() FROM {table}'))))[0]:,} rows in {table}")
        for text in TEXTS:
            times, cpu = [], time.process_time()
            for _ in range(RUNS):
                began = time.perf_counter()
                if text:
                    search(database, text, FindingFilter(), 51)
                    unsearched_notice(database)
                else:
                    list_conversations(database, FindingFilter(), 51)
                times.append((time.perf_counter() - began) * 1000)
            cpu = (time.process_time() - cpu) * 1000 / RUNS
            print(
                f"{text or '(the list)':34} median {statistics.median(times):5.0f} ms   CPU {cpu:5.0f} ms", flush=True
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
