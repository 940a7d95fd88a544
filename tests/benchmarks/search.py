"""What a search costs in ten times the text, and what an index would: `python -m tests.benchmarks.search`.

The stores are the demo week, with its findings, events and messages copied. The index is tried on short events.
"""

import time
from tempfile import TemporaryDirectory

from tests.benchmarks.measuring import event_lines, report
from tests.benchmarks.stores import multiplied_week
from toolwitness.store import open_store
from toolwitness.store.reads.filters import FindingFilter
from toolwitness.store.reads.search import search, unsearched_notice

TEXTS = {"a rare word": "zeppelin", "a common word": "the", "Korean": "배송", "a trace id": "0af7651916cd43dd" * 2}
INDEXED_EVENTS = 60_000
INDEXES = {"no index": None, "words": "splitByNonAlpha", "trigrams": "ngrams(3)"}


def cpu_ms(work, *arguments):
    before = time.process_time()
    work(*arguments)
    return (time.process_time() - before) * 1000


def costs(findings):
    with TemporaryDirectory() as folder, open_store(folder, create=True) as store:
        database = store.database
        multiplied_week(store, findings)
        [(copies,)] = database.rows("SELECT count() / countIf(NOT startsWith(conversation, 'copy-')) - 1 FROM findings")
        for table in ("stored_events", "stored_messages", "stored_pieces"):
            database.command(f"""INSERT INTO {table}
                SELECT t.* REPLACE (concat('copy-', toString(number), '-', t.conversation) AS conversation)
                FROM (SELECT * FROM {table} FINAL) AS t CROSS JOIN numbers({round(copies)}) AS n""")
        [(size,)] = database.rows("""SELECT (SELECT sum(length(original)) FROM stored_events)
            + (SELECT sum(length(text)) FROM stored_messages)""")
        print(f"{size / 1e6:,.0f} MB of text", flush=True)

        def find(text):
            database.command("SYSTEM DROP QUERY CONDITION CACHE")  # which remembers where a search found nothing
            return search(database, text, FindingFilter(), 51), unsearched_notice(database)

        return {name: min(cpu_ms(find, text) for _ in range(3)) for name, text in TEXTS.items()}


def try_indexes():
    lines = b"\n".join(event_lines(INDEXED_EVENTS))
    with TemporaryDirectory() as folder, open_store(folder, create=True) as store:
        database = store.database
        for number, (name, tokenizer) in enumerate(INDEXES.items()):
            index = f", INDEX i line TYPE text(tokenizer = {tokenizer}, preprocessor = lower(line))" * bool(tokenizer)
            table = f"tried_{number}"
            database.command(f"CREATE TABLE {table} (line String CODEC(ZSTD(1)){index}) ENGINE MergeTree ORDER BY ()")
            writing = cpu_ms(database.insert, table, ["line"], lines, "LineAsString")
            writing += cpu_ms(database.command, f"OPTIMIZE TABLE {table} FINAL")
            finding = cpu_ms(database.command, f"SELECT count() FROM {table} WHERE line ILIKE '%zeppelin%'")
            [(size,)] = database.rows(f"SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND table = '{table}'")
            each = f"{writing * 1000 / INDEXED_EVENTS:.0f} µs and {size / INDEXED_EVENTS:.0f} bytes an event"
            print(f"{name}: {each}; {finding:.0f} CPU ms for a rare word")


def main():
    small, large = costs(100_000), costs(1_000_000)
    for name in TEXTS:
        report(name, large[name] / small[name], 3, f"{small[name]:.0f} and {large[name]:.0f} CPU ms")
    try_indexes()


if __name__ == "__main__":
    main()
