from operator import itemgetter
from random import Random

import pytest

from toolwitness.store.engine.native import MICROS, WORD, Column, encode

TYPES = {
    "number": "UInt64",
    "word": WORD,
    "time": MICROS,
    "flag": "Nullable(Bool)",
    "texts": "Array(String)",
    "cause": "Nullable(String)",
}
COLUMNS = {name: Column(kind, itemgetter(n)) for n, (name, kind) in enumerate(TYPES.items())}
TEXTS = ["", "a", "대화 🚢", "\x00\n'", "\\N", "x" * 200]


@pytest.mark.parametrize("count", [1, 2, 2_000, 4_500])
@pytest.mark.parametrize("words", [[None], ["one"], [None, *TEXTS], [f"w{number}" for number in range(600)]])
def test_rows_come_back_as_they_were_from_one_part(database, count, words):
    rng = Random(count)
    rows = [
        (
            number,
            rng.choice(words),
            rng.choice([0, 1, rng.randrange(4 * 10**15)]),
            rng.choice([None, False, True]),
            rng.choices(TEXTS, k=rng.randrange(3)),
            rng.choice([None, *TEXTS]),
        )
        for number in range(count)
    ]
    columns = ", ".join(f"{name} {kind}" for name, kind in TYPES.items())
    database.command(f"CREATE TABLE kept ({columns}) ENGINE = MergeTree ORDER BY number")
    database.insert("kept", list(TYPES), encode(COLUMNS, rows), "Native")
    kept = database.rows("SELECT * REPLACE (toUnixTimestamp64Micro(time) AS time) FROM kept ORDER BY number")
    assert list(kept) == [(number, word or "", *rest) for number, word, *rest in rows]
    [(parts, distinct)] = database.rows("SELECT groupUniqArray(_part), uniqExact(word) FROM kept")
    assert (parts, distinct) == (["all_1_1_0"], len({row[1] or "" for row in rows}))
