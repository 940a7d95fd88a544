"""Reading originals back takes memory for a few of them, however long their conversation is."""

import random
import tracemalloc
from hashlib import sha256

import orjson

from tests.benchmarks import runs
from tests.history.runs import SHAPES
from toolwitness import memory
from toolwitness.audit.auditor import Auditor
from toolwitness.findings.policy import Policy
from toolwitness.readers.records import read_record
from toolwitness.store import Store
from toolwitness.store.reads.originals import select_originals


def stored(database, lines):
    Auditor(Store.on(database).audit, Policy()).audit([read_record(line, "run", 0) for line in lines])
    return sorted(sha256(line).digest() for line in lines)


def read_back(database):
    return sorted(sha256(each.original).digest() for each in select_originals(database, "true", {}))


def wide(count, size, name="wide"):
    rng = random.Random(name)
    event = {"type": "tool.result", "conversation": name, "call_id": "a"}
    return [orjson.dumps(event | {"id": n, "time": n, "content": rng.randbytes(size // 2).hex()}) for n in range(count)]


def test_originals_are_exact_however_few_pieces_fit(database, monkeypatch):
    shapes = zip("abc", SHAPES, strict=False)
    lines = [line for name, shape in shapes for line, _ in runs.lines(30, name=name, shape=shape)]
    digests = stored(database, lines + wide(5, 20_000) + wide(2, 100, "short"))
    for room in (0, 30_000, 200_000, 10**7, 10**9):
        monkeypatch.setattr(memory, "_budget", memory.budget()._replace(reading=room))
        assert read_back(database) == digests


def test_wide_events_are_not_all_in_memory_at_once(database, monkeypatch):
    digests = stored(database, wide(40, 500_000))
    monkeypatch.setattr(memory, "_budget", memory.budget()._replace(reading=2_000_000))
    tracemalloc.start()
    try:
        assert read_back(database) == digests
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()


def test_no_query_holds_all_the_keys_of_a_long_run(database, monkeypatch):
    """They are 11 MB here, and grow with the square of the steps."""
    messages = [{"role": "user", "content": f"Step {n}."} for n in range(1200)]
    event = {"type": "history.snapshot", "conversation": "long"}
    lines = [orjson.dumps(event | {"id": n, "time": n, "messages": messages[:n]}) for n in range(1200)]
    digests, rows = stored(database, lines), database.rows

    def capped(sql, *arguments, **options):
        return rows(f"{sql} SETTINGS max_memory_usage = 20000000, max_threads = 1", *arguments, **options)

    monkeypatch.setattr(database, "rows", capped)
    assert read_back(database) == digests
