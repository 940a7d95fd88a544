"""A broker or a store that is not there ends a command with its name, not with a hang or a traceback."""

import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from infra.kafka.broker import free_port
from tests.cli.invoke import UNANSWERED, write
from tests.system.cluster import toolwitness

pytestmark = pytest.mark.system


@pytest.fixture
def closed():
    """An address that is ours, and refuses every connection."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"


def assert_each_fails_naming(address, commands, folder):
    with ThreadPoolExecutor(len(commands)) as threads:  # together, since each waits for its connection to time out
        runs = list(threads.map(lambda command: toolwitness(*command, cwd=folder), commands))
    for run in runs:
        assert run.returncode > 0, run.args
        assert "Traceback" not in run.stderr
        assert len(run.stderr.splitlines()) < 20, run.stderr  # not one for every attempt
        assert address in run.stderr.strip().splitlines()[-1], run.stderr


def test_an_unreachable_broker_is_named(closed, store_url, tmp_path):
    assert toolwitness("demo", f"--store={store_url}", cwd=tmp_path).returncode == 0
    kafka, store = f"--kafka={closed}", f"--store={store_url}"
    commands = [
        ["init", kafka, store],
        ["worker", kafka, store],
        ["serve", kafka, f"--port={free_port()}"],
        ["import", kafka, write(tmp_path / "request.json", UNANSWERED)],
    ]
    assert_each_fails_naming(closed, commands, tmp_path)


def test_an_unreachable_store_is_named(closed, kafka, tmp_path):
    store = f"--store=http://{closed}"
    commands = [
        ["init", store],
        ["worker", store, f"--kafka={kafka}"],
        ["serve", store, f"--port={free_port()}"],
        ["import", store, write(tmp_path / "request.json", UNANSWERED)],
    ]
    assert_each_fails_naming(closed, commands, tmp_path)
