"""A worker's memory while its store is down and the backlog grows. Linux only.

python -m tests.benchmarks.outage_memory
"""

import random
import re
import tempfile
from pathlib import Path

from infra.kafka.broker import Broker
from tests.system.agents import Agents
from tests.system.cluster import Cluster

BACKLOGS = (50_000, 100_000, 200_000, 400_000)  # events of 1 KB on average
ALLOWED_GROWTH = 1.1  # from the first backlog to the last


def peak_megabytes(worker):
    status = Path(f"/proc/{worker.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+) kB", status)[1]) / 1024


def measure(cluster):
    agents, rng = Agents(cluster), random.Random(0)
    worker = cluster.add_worker()
    agents.post([agents.sound()])
    cluster.until_drained()
    print(f"{'backlog':>10} {'MB':>6} {'peak resident MB':>17}\n{0:>10} {0:>6} {peak_megabytes(worker):>17.0f}")
    cluster.store.stop()
    for backlog in BACKLOGS:
        conversations = (backlog - cluster.lag()) // 20
        agents.post([agents.sound(content=rng.randbytes(800).hex()) for _ in range(conversations)])
        retried = worker.store_errors() + 2
        cluster.until(lambda retried=retried: worker.store_errors() >= retried, "the worker to try again")
        peak = peak_megabytes(worker)
        print(f"{cluster.lag():>10,} {sum(map(len, agents.lines)) / 2**20:>6.0f} {peak:>17.0f}", flush=True)
        yield peak


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        Broker(Path(folder, "kafka")) as broker,
        Cluster(broker, Path(folder), call_timeout=600) as cluster,
    ):
        first, *_, last = measure(cluster)
    print(f"{BACKLOGS[-1] // BACKLOGS[0]} times the backlog takes {last / first:.2f} times the memory.")
    raise SystemExit(last / first > ALLOWED_GROWTH)


if __name__ == "__main__":
    main()
