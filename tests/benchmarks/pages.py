"""How long each review page takes over a large store: `python -m tests.benchmarks.pages [FINDINGS]`.

The store is the demo week, copied until it has that many findings. All of them fall in the week on the overview.
"""

import re
import statistics
import subprocess
import sys
import time
from tempfile import TemporaryDirectory
from urllib.parse import urlencode
from urllib.request import urlopen

from tests.benchmarks.stores import multiplied_week
from toolwitness.demo import INCIDENT
from toolwitness.store import open_store

RUNS = 7


def addresses(database):
    yield "overview", "/"
    yield "queue", "/queue"
    yield "queue, filtered", "/queue?agent=support&check=pairing&period=24h"
    yield "queue, page 100", "/queue?page=100"
    yield "unobservable", "/queue?verdict=unobservable"
    yield "passes", "/queue?verdict=passed"
    yield "conversation", f"/conversation?{urlencode({'name': INCIDENT})}"
    query = "SELECT min(id) FROM findings WHERE reason = %(reason)s AND NOT startsWith(conversation, 'copy')"
    for reason in ("refused_content", "round_total_overflow", "fallback_not_allowed", "paired"):
        [(finding,)] = database.rows(query, {"reason": reason})
        yield f"finding, {reason}", f"/findings/{finding}"


def milliseconds(url):
    began = time.perf_counter()
    with urlopen(url, timeout=60) as response:
        response.read()
    return (time.perf_counter() - began) * 1000


def main(findings=1_000_000):
    with TemporaryDirectory() as folder:
        with open_store(folder, create=True) as store:
            print(f"{multiplied_week(store, int(findings)):,} findings")
            pages = dict(addresses(store.database))
        command = [sys.executable, "-m", "toolwitness", "serve", "--store", folder, "--port", "0"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                origin = next(found[0] for line in server.stderr if (found := re.search(r"http://[\d.:]+", line)))
                for name, path in pages.items():
                    times = [milliseconds(origin + path) for _ in range(RUNS)]
                    print(f"{name:32} median {statistics.median(times):5.0f} ms   slowest {max(times):5.0f} ms")
            finally:
                server.terminate()


if __name__ == "__main__":
    main(*sys.argv[1:])
