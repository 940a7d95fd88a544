"""How long each dashboard query takes over the last 24 hours: `python -m tests.benchmarks.panels [FINDINGS]`.

The store is the demo week, copied until it has that many findings. It exits with 1 if a panel takes over a second.
"""

import statistics
import sys
import time
from tempfile import TemporaryDirectory

from tests.benchmarks.stores import multiplied_week
from tests.dashboards.grafana import PANELS, RULES, VARIABLES, Viewer
from toolwitness.store import open_store

RUNS = 3
TARGET = 1.0  # seconds


def fill(store, findings):
    """Each copy of a conversation gets its events too, without the originals, which no panel reads."""
    total, database = multiplied_week(store, findings), store.database
    [(copies,)] = database.rows("SELECT count() / countIf(NOT startsWith(conversation, 'copy-')) - 1 FROM findings")
    name = "concat('copy-', toString(number), '-', own.conversation) AS conversation"
    for table, changes in ("stored_events", f"{name}, '' AS original"), ("stored_conversations", name):
        database.command(f"""
            INSERT INTO {table} SELECT own.* REPLACE ({changes})
            FROM numbers({round(copies)}) AS n CROSS JOIN (SELECT * FROM {table} FINAL) AS own""")
    return total


def seconds(viewer, sql):
    """The medians of the time on the clock, and of the CPU time of all the engine's threads."""
    runs = []
    for _ in range(RUNS):
        wall, cpu = time.perf_counter(), time.process_time()
        viewer.run(sql)
        runs.append((time.perf_counter() - wall, time.process_time() - cpu))
    return [statistics.median(each) for each in zip(*runs, strict=True)]


def report(database):
    """Whether every panel and variable met the target."""
    [(end,)] = database.rows("SELECT toUnixTimestamp(max(judged_at)) + 1 FROM stored_findings")
    viewer = Viewer(database, end - 24 * 3600, end)
    queries = {name: panel["targets"][0]["rawSql"] for name, panel in PANELS.items()}
    queries |= {f"variable: {name}": VARIABLES[name]["query"]["rawSql"] for name in ("agent", "tool")}
    walls = {}
    for name, sql in (queries | {f"rule: {name}": sql for name, sql in RULES.items()}).items():
        walls[name], cpu = seconds(viewer, sql)
        print(f"{name:60} wall {walls[name]:5.2f} s   CPU {cpu:5.2f} s", flush=True)
    return all(walls[name] < TARGET for name in queries)


def main(findings=10_000_000):
    with TemporaryDirectory() as folder, open_store(folder, create=True) as store:
        print(f"{fill(store, int(findings)):,} findings")
        return 0 if report(store.database) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
