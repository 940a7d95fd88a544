"""A million conversations of one event each, beside a tenth of that: `python -m tests.benchmarks.limits`."""

from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks.measuring import TOOLWITNESS, cost_of, report

MANY = 1_000_000
LINE = '{"id":1,"type":"tool.call","time":1790000000,"conversation":"%032x","call_id":"a","tool":"t"}\n'


def importing(count):
    with TemporaryDirectory() as folder:
        path = Path(folder, "tiny.jsonl")
        with path.open("w") as file:
            file.writelines(LINE % number for number in range(count))
        return cost_of(*TOOLWITNESS, "import", path, "--store", Path(folder, "store"))


if __name__ == "__main__":
    few, many = importing(MANY // 10), importing(MANY)
    report("ten times the tiny conversations, CPU for each", many.cpu / 10 / few.cpu, 1.3, f"{many.cpu:.0f} s in all")
    report("a million tiny conversations, peak GB", many.megabytes / 1024, 1.5, f"{few.megabytes:.0f} MB for a tenth")
