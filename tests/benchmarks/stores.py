"""Large stores for benchmarks."""

import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from toolwitness.audit.auditor import wall_clock
from toolwitness.demo import load_week
from toolwitness.events.times import HOUR
from toolwitness.store import open_store
from toolwitness.store.reads.totals import select_hours
from toolwitness.store.writes.statuses import set_status
from toolwitness.store.writes.totals import add_up, in_groups

_COPIES_PER_INSERT = 10


def multiplied_week(store, findings):
    """The demo week, with its findings copied into further conversations; one block in ten is reviewed."""
    database = store.database
    load_week(store.audit, wall_clock())
    [(week,)] = database.rows("SELECT count() FROM findings")
    copies = round(findings / week) - 1
    for first in range(0, copies, _COPIES_PER_INSERT):
        database.command(rf"""
            INSERT INTO stored_findings
            WITH lower(substring(hex(toUInt32(number + 0x1000000)), 3)) AS mark
            SELECT f.* REPLACE (
                if(f.verdict = 'passed', lower(hex(MD5(concat(f.id, mark)))), concat(left(f.id, 26), mark)) AS id,
                concat('copy-', toString(number), '-', f.conversation) AS conversation,
                concat(left(f.caused_by, 26), mark) AS caused_by,
                if(position(f.evidence, '"spent_on"') = 0, f.evidence,
                    replaceRegexpAll(f.evidence, '"([0-9a-f]{{26}})[0-9a-f]{{6}}":', concat('"\\1', mark, '":')))
                    AS evidence)
            FROM (SELECT * FROM stored_findings FINAL WHERE NOT startsWith(conversation, 'copy-')) AS f
            CROSS JOIN numbers({first}, {min(_COPIES_PER_INSERT, copies - first)}) AS n""")
    database.command(
        """
        INSERT INTO stored_reviews
            (finding, reviewer, time, decision, note, conversation, `check`, verdict, reason, seen)
        SELECT id, 'synthetic', now64(6), if(cityHash64(id, 1) %% 8 = 0, 'incorrect', 'correct'), '', conversation,
            `check`, verdict, reason, concat('{"time":"', replaceOne(toString(findings.time), ' ', 'T'), 'Z"}')
        FROM findings WHERE verdict = 'blocked' AND cityHash64(id) %% %(one_in)s = 0""",
        {"one_in": 10},
    )
    for group in in_groups(select_hours(database)):
        add_up(database, group)
    # The largest problems get statuses, since a fix costs a search for its regression.
    largest = [name for (name,) in database.rows("SELECT id FROM problems ORDER BY findings DESC LIMIT 6")]
    for name, status in zip(largest, ["fixed", "muted", "acknowledged"] * 2, strict=True):
        set_status(database, name, status, by="synthetic", now=wall_clock() - 72 * HOUR)
    [(total,)] = database.rows("SELECT count() FROM findings")
    return total


def with_events(store, findings):
    """Each copy of a conversation gets its events too, without the originals."""
    total, database = multiplied_week(store, findings), store.database
    [(copies,)] = database.rows("SELECT count() / countIf(NOT startsWith(conversation, 'copy-')) - 1 FROM findings")
    name = "concat('copy-', toString(number), '-', own.conversation) AS conversation"
    for table, changes in ("stored_events", f"{name}, '' AS original"), ("stored_conversations", name):
        database.command(f"""
            INSERT INTO {table} SELECT own.* REPLACE ({changes})
            FROM numbers({round(copies)}) AS n CROSS JOIN (SELECT * FROM {table} FINAL) AS own""")
    return total


def _await_merges(database):
    """Or their CPU would count as the first pages'."""
    quiet = 0
    while quiet < 15:
        time.sleep(1)
        quiet = 0 if list(database.rows("SELECT 1 FROM system.merges")) else quiet + 1


@contextmanager
def small_and_large(kept=None):
    """The folders of two stores, with 100,000 and 10 million findings. In `kept` they are built only once."""
    with TemporaryDirectory() as scratch:
        folders = {size: Path(kept or scratch, str(size)) for size in (100_000, 10_000_000)}
        for size, folder in folders.items():
            if not folder.exists():
                with open_store(str(folder), create=True) as store:
                    print(f"{with_events(store, size):,} findings", flush=True)
                    _await_merges(store.database)
        yield list(map(str, folders.values()))
