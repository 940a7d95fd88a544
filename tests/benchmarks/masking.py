"""What masking costs, what it finds of a seeded set, and what it masks in a folder.

`python -m tests.benchmarks.masking [FOLDER]`
"""

import re
import sys
import time
from collections import Counter
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from tests.benchmarks import measuring, runs
from tests.masking import samples
from toolwitness.audit.offline import judge_all
from toolwitness.events.masks import token_spans
from toolwitness.findings.policy import Policy
from toolwitness.masking.escapes import Unescaped
from toolwitness.masking.masker import Masker
from toolwitness.readers.files import read_paths

SAMPLES = 500
AWKWARD = ("a", "\\", "a@", "a.", "4111 ", "password=", "a@b.co ", '"delta":{', '"delta":"a"', "},", "a_A", "Bearer ")


def seconds(work, *arguments):
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def findings(paths, masker):
    return list(judge_all(read_paths(paths, now=1, refuse=lambda error: None, masker=masker), Policy()))


def cost():
    loads = {
        "small events": lambda: measuring.event_lines(20_000),
        "long runs, as events": lambda: (line for n in range(4) for line, _ in runs.lines(150, name=f"run{n}")),
        "long runs, as spans": lambda: (line for line, _ in runs.lines(100, "spans")),
    }
    for name, lines in loads.items():
        with TemporaryDirectory() as folder:
            (file := Path(folder, "events.jsonl")).write_bytes(b"\n".join(line.rstrip() for line in lines()))
            command = [sys.executable, "-m", "toolwitness", "import", str(file), "--store"]
            costs = [
                min(measuring.cost_of(*command, f"{folder}/{kinds}{n}", "--mask", kinds)[0] for n in range(3))
                for kinds in ("none", "credentials", "secrets,cards,emails")
            ]
            default, every = (cost / costs[0] for cost in costs[1:])
            print(f"{name}: import takes {default:.2f} times the CPU by default, and {every:.2f} with every kind")


def growth():
    """Four times the text should take four times as long."""
    for unit in AWKWARD:
        short, long = (
            seconds(samples.masker(own="a@.*z|q").mask, unit.encode() * (size // len(unit))) for size in (2**16, 2**18)
        )
        print(f"{unit!r} repeated: {long / short:.1f} times the CPU for 4 times the text ({long:.2f} s for 256 KiB)")


def recall():
    rng, masker = Random(19), samples.masker()
    for kind, make in (samples.COVERED | samples.NOT_COVERED).items():
        found = 0
        for _ in range(SAMPLES):
            value, text = samples.sentence(rng, make)
            sent = samples.nested(rng, text, depth := rng.randint(1, 3))
            found += value not in samples.levels(masker.mask(sent.encode()).text.decode(), depth)[-1]
        print(f"{kind}: {found} of {SAMPLES} masked")


def survey(folder, masker):
    tokens, totals = Counter(), Counter()
    for file in sorted(path for path in folder.rglob("*") if re.search(r"\.(jsonl?|ya?ml|traj)(\.gz)?$", path.name)):
        for record in read_paths([str(file)], now=1, refuse=lambda error: None, masker=masker):
            text = Unescaped(record.original).text
            tokens.update(text[start:end] for start, end in token_spans(text, apart=True))
            totals.update(originals=1, masked=record.masked)
        clear, masked = (
            Counter(
                (each.check, each.verdict, each.reason, each.evidence.get("bytes"))
                for each in findings([str(file)], by)
            )
            for by in (None, masker)
        )
        totals.update(findings=clear.total(), changed=max((clear - masked).total(), (masked - clear).total()))
    print(f"{folder}: {dict(totals)}; {tokens.total()} tokens")
    print("distinct values:", dict(Counter(re.split(b"[_@]", token)[0].decode() for token in tokens)))


if __name__ == "__main__":
    if sys.argv[1:]:
        for each in Masker(), samples.masker():
            survey(Path(sys.argv[1]), each)
    else:
        recall()
        growth()
        cost()
