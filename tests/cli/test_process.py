"""What shows only in a real process: its imports, a terminal, a closed pipe and Ctrl-C."""

import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import pytest

from tests.cli.invoke import UNANSWERED, call, result, run, write

pytestmark = pytest.mark.system

COMMAND = [sys.executable, "-m", "toolwitness"]
EVENTS = Path("events.jsonl")
HOSTILE = "\x1b]0;title\x07\x9b2J\u202e[blink]x[/oops]\r"


def on_a_terminal(*arguments):
    screen, terminal = pty.openpty()
    environment = {name: value for name, value in os.environ.items() if name != "NO_COLOR"} | {"TERM": "xterm"}
    output = b""
    with subprocess.Popen([*COMMAND, *arguments], stdout=terminal, stderr=terminal, env=environment):
        os.close(terminal)
        with suppress(OSError):  # how Linux says that the other end has closed
            while chunk := os.read(screen, 65536):
                output += chunk
    os.close(screen)
    return output.decode().replace("\r\n", "\n")


def test_version_is_the_installed_one():
    assert run("--version").stdout == f"toolwitness {version('toolwitness')}\n"


def output_and_imports(*arguments):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments], capture_output=True, text=True
    )
    return done.stdout, {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}


def test_help_loads_no_server_broker_or_engine():
    output, loaded = output_and_imports("--help")
    assert "worker" in output
    assert "click" in loaded
    assert not loaded & {"aiohttp", "chdb", "confluent_kafka", "faust", "opentelemetry"}


def test_check_loads_nothing_heavy():
    output, loaded = output_and_imports("check", write(EVENTS, UNANSWERED))
    assert "missing_result" in output
    assert not loaded & {"aiohttp", "confluent_kafka"}
    assert "pydantic" in loaded
    assert not loaded & {"chdb", "clickhouse_connect", "faust", "numpy", "rich", "tokenizers"}


def test_an_agents_text_never_drives_the_terminal():
    run("import", write(EVENTS, call(HOSTILE, tool=HOSTILE, arguments=HOSTILE)))
    for arguments in [
        ["check", EVENTS],
        ["check", EVENTS, "--json"],
        ["findings"],
        ["show", "chat"],
        ["sql", "SELECT subject FROM findings"],
    ]:
        output = on_a_terminal(*arguments)
        assert "[blink]x[/oops]" in output
        assert not any(control in output for control in ["\x1b]", "\x07", "\x9b", "\u202e", "\r", "\\u001b["]), (
            arguments
        )


def test_a_long_import_shows_progress_on_a_terminal_only():
    write(EVENTS, call(), result(content="x" * 5_000_000))
    assert "Judging" in on_a_terminal("import", EVENTS)
    assert subprocess.run([*COMMAND, "import", EVENTS], capture_output=True, check=True).stderr == b""


@pytest.mark.parametrize("arguments", [["check", "--json", EVENTS], ["sql", "SELECT * FROM numbers(10000000)"]])
def test_a_closed_pipe_is_quiet(arguments):
    run("import", write(EVENTS, *(call(f"c{n}") for n in range(500))))
    with subprocess.Popen([*COMMAND, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_ctrl_c_is_quiet():
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "check", "absent.json", "-"], **pipes, preexec_fn=hear_ctrl_c) as process:
        assert b"absent.json" in process.stderr.readline()  # so it has started, and goes on to standard input
        process.send_signal(signal.SIGINT)
        assert (process.stderr.read(), process.wait()) == (b"", 130)


def hear_ctrl_c():
    """A test run in the background inherits SIGINT as ignored."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_another_programs_config_xml_in_the_working_directory_is_not_read():
    Path("config.xml").write_text("<widget><name></widget>")
    done = subprocess.run([*COMMAND, "import", write(EVENTS, call(), result())], capture_output=True, text=True)
    assert (done.returncode, "0 blocked" in done.stdout) == (0, True), done.stderr
