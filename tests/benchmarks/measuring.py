"""A workload, and what processes cost. Linux only."""

import os
import random
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import orjson

TOOLWITNESS = (sys.executable, "-m", "toolwitness")
UNDER_WAY = 200  # conversations


def event_lines(count, *, length=40, name="c", under_way=UNDER_WAY):
    """Rounds of two calls and two results, about 1 KB an event, from interleaved conversations of `length` events."""
    rng, began = random.Random(7), int(time.time()) - 86_400
    words = [rng.randbytes(rng.randint(2, 4)).hex() for _ in range(4000)]
    text = " ".join(rng.choices(words, k=2_000_000))
    for number in range(count):
        step, slot = number // under_way % length, number % under_way
        round_, place = divmod(step, 4)
        start = rng.randrange(len(text) - 2000)
        event = {
            "id": step,
            "time": began + number / 1000,
            "conversation": f"{name}-{number // (under_way * length)}-{slot}",
            "round": round_,
            "call_id": f"call-{round_}-{place % 2}",
        }
        if place < 2:
            event |= {
                "type": "tool.call",
                "tool": f"t{slot % 10}",
                "arguments": f'{{"q":"{text[start : start + 100]}"}}',
            }
        else:
            event |= {"type": "tool.result", "content": text[start : start + 1600]}
        yield orjson.dumps(event)


def write_events(path, count, **shape):
    with path.open("wb") as file:
        file.writelines(line + b"\n" for line in event_lines(count, **shape))
    return path


class Cost(NamedTuple):
    cpu: float  # seconds
    megabytes: float  # at its peak


def cost_of(*command):
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    assert status == 0, command
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def cpu_so_far(pid):
    """Of a running process and all its descendants."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    own = sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")
    tasks = Path(f"/proc/{pid}/task").iterdir()
    children = [child for task in tasks if task.exists() for child in (task / "children").read_text().split()]
    return own + sum(map(cpu_so_far, children))


def report(what, figure, target, detail):
    print(
        f"{'met   ' if figure <= target else 'MISSED'} {what}: {figure:.2f} (at most {target:g}); {detail}", flush=True
    )
