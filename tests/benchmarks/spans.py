"""OTLP into `serve`, beside MLflow's server: `python -m tests.benchmarks.spans LOAD_GENERATOR MLFLOW`.

The generator is the acceptance suite's otlp_load.py, and MLFLOW an `mlflow` command that is installed apart.
"""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import chdir, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import urlopen

from infra.kafka.broker import free_port
from tests.benchmarks.measuring import cpu_so_far, report
from tests.system.serving import serve
from toolwitness.store import open_store

SPANS = 10_000


def load(generator, port, pid, spans, seed, *options):
    """CPU seconds for each 1,000 spans, and the bytes that were sent."""
    before, url = cpu_so_far(pid), f"http://127.0.0.1:{port}/v1/traces"
    command = [sys.executable, "-B", generator, url, f"--spans={spans}", f"--seed={seed}", *options]
    sent = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    return (cpu_so_far(pid) - before) / spans * 1000, sent["bytes"]


def ours(generator):
    with serve() as server:
        warming = load(generator, server.port, server.pid, 500, 2)[1]
        cpu, sent = load(generator, server.port, server.pid, SPANS, 1)
        with open_store(".toolwitness", create=False) as store:
            list(store.database.rows("SELECT count() FROM events"))  # which moves the journal
            [(stored,)] = store.database.rows("SELECT sum(bytes_on_disk) FROM system.parts WHERE active")
    return cpu, stored / (sent + warming)


def theirs(generator, mlflow):
    port, header = free_port(), "--header=x-mlflow-experiment-id=0"
    command = [mlflow, "server", "--host=127.0.0.1", f"--port={port}", "--workers=1"]
    command.append("--backend-store-uri=sqlite:///mlflow.db")
    quiet = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    quiet["MLFLOW_MODEL_CATALOG_URI"] = ""  # it would otherwise fetch a price list
    with Path("mlflow.log").open("wb") as log:
        server = subprocess.Popen(command, stdout=log, stderr=log, env=os.environ | quiet, start_new_session=True)
    try:
        for _ in range(600):
            with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/health", timeout=2):
                break
            time.sleep(0.2)
        load(generator, port, server.pid, 500, 2, header)
        return load(generator, port, server.pid, SPANS, 1, header)[0]
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def main(generator, mlflow):
    generator, mlflow = Path(generator).absolute(), Path(mlflow).absolute()
    with TemporaryDirectory() as scratch, chdir(scratch):
        (cpu, disk), peer = ours(generator), theirs(generator, mlflow)
    report(
        "CPU a span / MLflow's",
        cpu / peer,
        0.33,
        f"{cpu:.2f} and {peer:.2f} CPU s for 1,000: {peer / cpu:.1f} times less",
    )
    report("bytes on disk / bytes sent", disk, 0.3, "active parts of every table")


if __name__ == "__main__":
    main(*sys.argv[1:])
