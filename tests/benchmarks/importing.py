"""`import` beside only storing the same events, and as things grow tenfold: `python -m tests.benchmarks.importing`."""

import sys
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

import orjson

from tests.benchmarks.measuring import TOOLWITNESS, cost_of, report, write_events

EVENTS = 100_000


def only_store(source, folder):
    """The floor: parse, hash and insert, with no checks."""
    from clickhouse_connect import get_client

    client = get_client(interface="chdb", path=folder)
    client.command("""CREATE TABLE kept (conversation String, id UInt32, digest FixedString(32),
        original String CODEC(ZSTD(1)))
        ENGINE = MergeTree ORDER BY (conversation, id) SETTINGS fsync_after_insert = 1""")
    with Path(source).open("rb") as file:
        while lines := file.readlines(20_000_000):
            events = zip(map(orjson.loads, lines), lines, strict=True)
            client.insert(
                "kept", [(each["conversation"], each["id"], sha256(raw).digest(), raw) for each, raw in events]
            )


def main():
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)

        def imported(store, count, **shape):
            return cost_of(
                *TOOLWITNESS, "import", "--store", folder / store, write_events(folder / "in", count, **shape)
            )

        # Starting up is left out of the growth figures, where it would flatter the larger run.
        start = min(imported(f"start{n}", 1) for n in range(2)).cpu
        # The runs take turns, and the quietest of each counts.
        runs = [
            (
                imported(f"full{n}", 10 * EVENTS),
                imported(f"base{n}", EVENTS),
                cost_of(sys.executable, "-m", __spec__.name, folder / "in", folder / f"floor{n}"),
                imported(f"long{n}", EVENTS, length=400),
                imported(f"longer{n}", EVENTS, length=40_000, under_way=2),
                imported(f"base{n}", EVENTS, name="more"),
                imported(f"full{n}", EVENTS, name="more"),
            )
            for n in range(2)
        ]
    full, base, floor, long, longer, into_base, into_full = map(min, zip(*runs, strict=True))
    each = (base.cpu - start) / EVENTS
    report("import / only storing", base.cpu / floor.cpu, 3, f"{each * 1e6:.0f} µs an event once started")
    for what, cost, against, times in [
        ("ten times the events", full, base, 10),
        ("ten times the length (400 events)", long, base, 1),
        ("a thousand times the length", longer, base, 1),
        ("a store ten times fuller", into_full, into_base, 1),
    ]:
        report(what, (cost.cpu - start) / times / (against.cpu - start), 1.3, f"peak memory {cost.megabytes:.0f} MB")


if __name__ == "__main__":
    only_store(*sys.argv[1:]) if sys.argv[1:] else main()
