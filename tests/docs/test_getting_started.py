"""The walk of docs/guides/getting-started.md, against a real `serve` on a free port."""

import re
import shlex
import subprocess
import sys
from pathlib import Path
from urllib.request import HTTPCookieProcessor, build_opener

import pytest

from tests.system.serving import COMMAND, link_of, serve

PAGE = (Path(__file__).parents[2] / "docs/guides/getting-started.md").read_text(encoding="utf-8")
ADDRESS = "http://127.0.0.1:4318"
PROGRAMS = {"python": [sys.executable], "toolwitness": COMMAND}


def follow(command, shown):
    """Run a command, and compare what it prints with the page, where `...` stands for anything."""
    program, *arguments = shlex.split(command)
    done = subprocess.run([*PROGRAMS[program], *arguments], capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    pattern = ".*".join(re.escape(piece.strip()) for piece in shown.split("..."))
    assert re.match(pattern, done.stdout, re.S), done.stdout


BROWSER = build_opener(HTTPCookieProcessor())


def fetch(url):
    with BROWSER.open(url, timeout=60) as response:
        return response.read().decode()


@pytest.mark.system
def test_the_walk_leads_from_an_agent_to_a_reviewed_block(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    [agent] = re.findall(r"(?s)```python\n(.*?)```", PAGE)
    assert ADDRESS in agent, "without the address to replace, the agent would send to the default port"
    *steps, review = re.findall(r"(?s)```console\n\$ (.*?)\n(.*?)```", PAGE)
    with serve(flags=()) as server:
        fetch(link_of(server))
        address = f"http://127.0.0.1:{server.port}"
        Path("agent.py").write_text(agent.replace(ADDRESS, address))
        for step in steps:
            follow(*step)
        link = re.search(r"/findings/[0-9a-f]{32}", fetch(f"{address}/queue"))[0]
        assert "JSON Patch" in fetch(address + link)
        follow(*review)
        assert link not in fetch(f"{address}/queue")
        assert link in fetch(f"{address}/queue?review=correct")
