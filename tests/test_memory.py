import os

import pytest

from toolwitness import memory
from toolwitness.errors import UserError
from toolwitness.memory import LEAST, MIB, Budget, budget, default_total, parse_size
from toolwitness.settings.sources import load_settings

GIB = 2**30
NO_LIMIT = 9223372036854771712


@pytest.fixture(autouse=True)
def own_budget(monkeypatch, tmp_path):
    monkeypatch.setattr(memory, "_budget", None)
    monkeypatch.chdir(tmp_path)


def machine(monkeypatch, size):
    monkeypatch.setattr(os, "sysconf", {"SC_PHYS_PAGES": size // 4096, "SC_PAGE_SIZE": 4096}.get)


@pytest.mark.parametrize(
    ("groups", "limits", "total"),
    [
        ("0::/", {"memory.max": 3 * GIB}, 3 * GIB),
        ("0::/", {"memory.max": "max"}, 2 * 10**9),
        ("0::/pod/own", {"pod/own/memory.max": "max", "pod/memory.max": GIB}, GIB),
        ("0::/pod/own", {"pod/own/memory.max": GIB, "pod/memory.max": 4 * GIB}, GIB),
        ("5:cpu:/other\n4:memory:/docker/abc\n0::/", {"memory/memory.limit_in_bytes": 5 * GIB}, 5 * GIB),
        ("4:cpu,memory:/own", {"memory/own/memory.limit_in_bytes": GIB, "memory/memory.limit_in_bytes": NO_LIMIT}, GIB),
        ("4:memory:/", {"memory/memory.limit_in_bytes": NO_LIMIT}, 2 * 10**9),
    ],
)
def test_the_default_is_the_tightest_limit_of_the_container(tmp_path, monkeypatch, groups, limits, total):
    machine(monkeypatch, 16 * GIB)
    files = {"proc/self/cgroup": groups} | {f"sys/fs/cgroup/{name}": limit for name, limit in limits.items()}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert default_total(tmp_path) == total


def test_without_a_limit_a_small_machine_keeps_half(tmp_path, monkeypatch):
    machine(monkeypatch, 2 * GIB)
    assert default_total(tmp_path) == GIB


@pytest.mark.parametrize(
    ("text", "size"),
    [("2GiB", 2 * GIB), ("2Gi", 2 * GIB), (" 1.5 gb ", 15 * 10**8), ("900M", 9 * 10**8), (GIB, GIB)],
)
def test_a_size_is_read_as_people_write_it(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize("text", ["2048", "100MB", "lots", "-2GB", "2GB each", True, "9" * 400])
def test_a_size_that_cannot_be_meant_is_refused(text):
    with pytest.raises(ValueError, match="2GiB"):
        parse_size(text)


@pytest.mark.parametrize("total", [LEAST, 2 * GIB, 64 * GIB])
def test_the_shares_leave_room_for_the_program(total):
    shares = Budget.of(total)[1:]
    assert min(shares) > MIB / 2 and Budget.of(total).clickhouse >= 400 * MIB
    assert sum(shares) <= total - 300 * MIB


def test_the_flag_wins_over_the_variable_and_that_over_the_file(tmp_path, monkeypatch):
    (tmp_path / "toolwitness.toml").write_text('memory = "3GiB"')
    load_settings()
    assert budget().total == 3 * GIB
    monkeypatch.setenv("TOOLWITNESS_MEMORY", "4GiB")
    load_settings()
    assert budget().total == 4 * GIB
    load_settings(memory=5 * GIB)
    assert budget() == Budget.of(5 * GIB)
    monkeypatch.setenv("TOOLWITNESS_MEMORY", "2048")
    with pytest.raises(UserError, match=r"TOOLWITNESS_MEMORY.*with its unit"):
        load_settings()
