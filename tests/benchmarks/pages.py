"""How long each review page takes over a large store: `python -m tests.benchmarks.pages [FINDINGS]`.

The store is the demo week, copied until it has that many findings. All of them fall in the week on the overview.
"""

import os
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlencode
from urllib.request import urlopen

from tests.benchmarks.stores import multiplied_week
from toolwitness.demo import INCIDENT
from toolwitness.store import open_store

RUNS = 7


def addresses(database):
    yield "overview", "/"
    yield "problems", "/problems"
    yield "problems, API", "/api/v1/problems"
    largest = "SELECT id, status FROM problems ORDER BY findings DESC LIMIT 1 BY status"
    for problem, status in list(database.rows(largest)):
        yield f"problem, {status}", f"/problems/{problem}"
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


def cpu_milliseconds(pid):
    """Of all the process's threads, on Linux."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) * 1000 / os.sysconf("SC_CLK_TCK")


def main(findings=1_000_000):
    with TemporaryDirectory() as folder:
        with open_store(folder, create=True) as store:
            print(f"{multiplied_week(store, int(findings)):,} findings")
            pages = dict(addresses(store.database))
        command = [sys.executable, "-m", "toolwitness", "serve", "--store", folder, "--port=0", "--no-sign-in"]
        command.append("--mask=none")  # the week was masked with a key that the folder does not hold
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                origin = next(found[0] for line in server.stderr if (found := re.search(r"http://[\d.:]+", line)))
                for name, path in pages.items():
                    before = cpu_milliseconds(server.pid)
                    times = [milliseconds(origin + path) for _ in range(RUNS)]
                    median, cpu = statistics.median(times), (cpu_milliseconds(server.pid) - before) / RUNS
                    print(f"{name:32} median {median:5.0f} ms   slowest {max(times):5.0f} ms   CPU {cpu:5.0f} ms")
            finally:
                server.terminate()


if __name__ == "__main__":
    main(*sys.argv[1:])
