"""What idle projects cost an embedded `serve`: `python -m tests.benchmarks.projects`.

Each is measured over one minute, which has one evaluation of its alert rules, at the second start of its store.
"""

import time
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks.measuring import TOOLWITNESS, cost_of, cpu_so_far
from tests.system.serving import serve

SETTLE_SECONDS, SECONDS = 20, 60

for count in (1, 20):
    with TemporaryDirectory() as folder, chdir(folder):
        Path("toolwitness.toml").write_text("".join(f"[projects.p{number}]\n" for number in range(1, count)))
        cost_of(*TOOLWITNESS, "init")
        with serve() as server:
            time.sleep(SETTLE_SECONDS)
            before = cpu_so_far(server.pid)
            time.sleep(SECONDS)
            megabytes = int(Path(f"/proc/{server.pid}/status").read_text().split("VmRSS:")[1].split()[0]) // 1000
            print(f"{count}: {(cpu_so_far(server.pid) - before) / SECONDS:.1%} of a core, {megabytes} MB", flush=True)
