"""What each review page costs at 100,000 and at 10 million findings: `python -m tests.benchmarks.pages [FOLDER]`.

The stores are the demo week, copied. All findings fall in the week on the overview. An event arrives before each
request, so the present hour is read from its findings, as under live traffic.
"""

import json
import re
import statistics
import subprocess
import sys
import time
from urllib.parse import urlencode
from urllib.request import Request, urlopen

from tests.benchmarks.measuring import TOOLWITNESS, cpu_so_far, report
from tests.benchmarks.stores import small_and_large
from toolwitness.demo import INCIDENT
from toolwitness.store import open_store

RUNS = 5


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


def send_event(origin):
    event = {"id": 1, "type": "tool.call", "time": time.time(), "call_id": "a", "tool": "t"}
    body = json.dumps(event | {"conversation": str(time.time())}).encode()
    urlopen(Request(f"{origin}/v1/events", body, {"Content-Type": "application/json"}), timeout=60).close()


def costs(folder):
    """For each page, the medians of its milliseconds on the clock and of CPU."""
    with open_store(folder) as store:
        pages = dict(addresses(store.database))
    command = [*TOOLWITNESS, "serve", "--store", folder, "--port=0", "--no-sign-in"]
    command.append("--mask=none")  # the week was masked with a key that the folder does not hold
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            origin = next(found[0] for line in server.stderr if (found := re.search(r"http://[\d.:]+", line)))
            time.sleep(10)  # for the first alerts and totals
            for name, path in pages.items():
                runs = []
                for _ in range(RUNS):
                    send_event(origin)
                    before = cpu_so_far(server.pid)
                    runs.append((milliseconds(origin + path), (cpu_so_far(server.pid) - before) * 1000))
                yield name, [statistics.median(each) for each in zip(*runs, strict=True)]
        finally:
            server.terminate()


def main(kept=None):
    with small_and_large(kept) as folders:
        small, large = (dict(costs(folder)) for folder in folders)
    for name in filter(large.__contains__, small):
        (wall, cpu), (later_wall, later_cpu) = small[name], large[name]
        report(name, later_cpu / cpu, 2, f"{cpu:.0f} and {later_cpu:.0f} CPU ms; {wall:.0f} and {later_wall:.0f} ms")


if __name__ == "__main__":
    main(*sys.argv[1:])
