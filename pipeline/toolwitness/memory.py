"""The process's one memory budget, and each use's share of it.

A share is for the whole process, however many auditors and databases it has.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from toolwitness.history.reading.memo import Memo
from toolwitness.history.reading.recent import RecentRuns

MIB = 2**20
LEAST = 768 * MIB
WITHOUT_A_LIMIT = 2_000_000_000

_PROGRAM = 300 * MIB  # Python, the libraries and an idle ClickHouse
_LEAST_CLICKHOUSE = 400 * MIB  # what the insert of the largest record needs
_MEMO_BYTES = 1000  # of a message, in all the memos and both halves of each
_SIZE = re.compile(r"(\d+(?:\.\d+)?) *(?:([kmgt])(i?))?b?")


class Budget(NamedTuple):
    """In bytes. What the shares leave is for the program itself."""

    total: int
    clickhouse: int  # the embedded engine: its queries, inserts, merges and caches together
    conversations: int  # those that auditors keep, with the batch in hand
    requests: int  # bodies that are arriving, or waiting to be written
    recent: int  # what was worked out about recent requests and their messages
    reading: int  # the pieces that one reader of stored originals keeps
    rows: int  # an embedded store's rows of conversations and traces
    journal: int

    @classmethod
    def of(cls, total: int) -> "Budget":
        shared = max(total, LEAST) - _PROGRAM
        clickhouse = max(shared * 30 // 100, _LEAST_CLICKHOUSE)
        percent = (shared - clickhouse) // 70  # less than one percent, where ClickHouse needs more than its share
        return cls(
            total=total,
            clickhouse=clickhouse,
            conversations=50 * percent,
            requests=10 * percent,
            recent=5 * percent,
            reading=2 * percent,
            rows=2 * percent,
            journal=min(percent, 16 * MIB),  # a reader waits while it is moved
        )


_budget: Budget | None = None


def budget() -> Budget:
    """Ask when a share is needed, not on import: the settings are read later."""
    return _budget or set_budget(None)


def set_budget(total: int | None) -> Budget:
    global _budget
    _budget = Budget.of(total or default_total())
    # These are pure, so they cannot ask.
    RecentRuns.capacity, Memo.size = _budget.recent // 2, _budget.recent // 2 // _MEMO_BYTES
    return _budget


def parse_size(size: object) -> int:
    """Bytes, from a size such as `2GiB`, `1500MB` or Kubernetes' `2Gi`. Raises ValueError."""
    if not (match := _SIZE.fullmatch(str(size).strip().lower())):
        raise ValueError("it must be a size, such as 2GiB or 1500MB")
    number, prefix, is_binary = match.groups()
    total = float(number) * (1024 if is_binary else 1000) ** (" kmgt".index(prefix or " "))
    if not LEAST <= total < 2**60:
        raise ValueError(f"it must be a size of at least {LEAST // MIB}MiB, with its unit, such as 2GiB")
    return int(total)


def default_total(root: Path = Path("/")) -> int:
    """The container's limit. Without one the machine is shared, so it is 2 GB, or half of a small machine."""
    machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else 2**60
    limits = [limit for limit in _cgroup_limits(root) if limit < machine]  # version 1 writes "none" as a huge number
    return min(limits, default=min(WITHOUT_A_LIMIT, machine // 2))


def _cgroup_limits(root: Path) -> Iterator[int]:
    """Those of this process's group and of all above it. A container sees its own group as the topmost."""
    groups, mounts = root / "proc/self/cgroup", root / "sys/fs/cgroup"
    for line in groups.read_text().splitlines() if groups.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        mount, name = (mounts / "memory", "memory.limit_in_bytes") if controllers else (mounts, "memory.max")
        group = PurePosixPath(path.lstrip("/"))
        for folder in (group, *group.parents):
            with suppress(OSError, ValueError):  # not mounted here, or "max"
                yield int((mount / folder / name).read_text())
