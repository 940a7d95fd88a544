"""Fitting takes time linear in a result's size. Run: python -m tests.benchmarks.fitting [TOKENIZER]"""

import json
import sys
import time

from tests.benchmarks.measuring import report
from toolwitness.guards.fitting import ToolOutput, fit_round


def rows(size):
    return [{"id": 1_000_000 + number, "note": f"{number:075}"} for number in range(size // 100)]


SHAPES = {
    "rows": rows,
    "JSON text": lambda size: json.dumps(rows(size)),  # spaced, or a tokenizer would remember the count of "rows"
    "one string": lambda size: {"text": "고객 note 🎉 " * (size // 17)},
}


def seconds(content, counter):
    began = time.process_time()
    (fitted,) = fit_round([ToolOutput("c", "t", content)], count_tokens=counter)
    assert fitted.reduced
    return time.process_time() - began


def main():
    counter = sys.argv[1] if sys.argv[1:] else lambda text: len(text) // 4
    seconds(rows(1_000_000), counter)
    for name, make in SHAPES.items():
        small, large = (seconds(make(size), counter) for size in (5_000_000, 50_000_000))
        report(f"{name}, time a byte at 50 MB over 5 MB", large / small / 10, 2, f"{small:.2f} s and {large:.2f} s")


if __name__ == "__main__":
    main()
