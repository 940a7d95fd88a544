"""What one project's flood or erasure does to another, in an embedded `serve`: `python -m tests.benchmarks.neighbours`.

The quiet project sends one event at a time. The figure is how long it waits for each answer.
"""

import json
import statistics
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import urllib3

from tests import builders as b
from tests.benchmarks.measuring import TOOLWITNESS, cost_of, event_lines
from tests.system.serving import serve

EVENTS, REQUEST_EVENTS, CLIENTS = 200_000, 1000, 32
pool, numbers = urllib3.PoolManager(maxsize=CLIENTS + 1), count()


def post(token, body):
    return pool.request("POST", url, body=body, headers={"Authorization": f"Bearer {token}"}, retries=False).status


def insist(body):
    for _ in range(600):
        if post("loud", body) == 200:
            return
        time.sleep(0.2)
    raise RuntimeError("serve kept pushing back")


def beside(what, *jobs):
    waits, statuses = [], Counter()
    while not all(job.done() for job in jobs):
        event = json.dumps(b.events_of([b.call(time=time.time())], str(next(numbers))))
        began = time.monotonic()
        statuses[post("quiet", event)] += 1
        waits.append(1000 * (time.monotonic() - began))
        time.sleep(0.05)
    for job in jobs:
        job.result()
    print(
        f"{what}: median {statistics.median(waits):.0f} ms, longest {max(waits):.0f} ms; {dict(statuses)}", flush=True
    )


with TemporaryDirectory() as folder, chdir(folder), ThreadPoolExecutor(CLIENTS) as threads:
    Path("toolwitness.toml").write_text('ingest_token = "quiet"\nprojects.loud.ingest_token = "loud"\n')
    lines = event_lines(EVENTS)
    bodies = [b"\n".join(islice(lines, REQUEST_EVENTS)) for _ in range(EVENTS // REQUEST_EVENTS)]
    with serve() as server:
        url = f"http://127.0.0.1:{server.port}/v1/events"
        beside("alone", threads.submit(time.sleep, 5))
        beside("beside a flood", *(threads.submit(insist, body) for body in bodies))
        names = (f"c-{block}-{slot}" for block in range(10) for slot in range(200))
        beside("beside an erasure", threads.submit(cost_of, *TOOLWITNESS, "erase", "--project=loud", *names))
