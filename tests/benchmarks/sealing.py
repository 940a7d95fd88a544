"""What sealing adds to the CPU of intake: `python -m tests.benchmarks.sealing`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

from tests.benchmarks.measuring import TOOLWITNESS, cost_of, report, write_events
from toolwitness.sealing.notes import SigningKey
from toolwitness.sealing.sealer import Sealer
from toolwitness.store import open_store

EVENTS = 60_000  # a minute at a thousand a second
MINUTES = 3


def main():
    """`import` is the cheapest intake. Each process's start is left out, since `serve` pays it once."""
    with TemporaryDirectory() as scratch:
        store, sealer = str(Path(scratch, "store")), Sealer(SigningKey.generate())

        def importing(count, name):
            source = write_events(Path(scratch, "in"), count, name=name)
            return cost_of(*TOOLWITNESS, "import", "--store", store, source).cpu

        def sealing():
            with open_store(store, create=False) as opened:
                began = process_time()
                sealer.seal(opened.database)
                return process_time() - began

        importing(1, "first")
        start, _ = importing(1, "second"), sealing()
        costs = [(importing(EVENTS, f"m{minute}") - start, sealing()) for minute in range(MINUTES)]
        intake, sealed = map(sum, zip(*costs, strict=True))
        detail = f"{sealed:.2f} s beside {intake:.2f} s; a seal with nothing new takes {sealing():.2f} s"
        report("sealing / import, in percent", 100 * sealed / intake, 10, detail)


if __name__ == "__main__":
    main()
