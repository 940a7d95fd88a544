import json
import os
import shutil
import socket
import subprocess
from types import SimpleNamespace

import pytest

from tests.system.serving import COMMAND

KEY = "made-up-Vw7Qp2LxVw7Qp2Lx"


@pytest.fixture(autouse=True, scope="session")
def _only_loopback():
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "Use `make clients`, which takes the network away."


@pytest.fixture
def run(tmp_path):
    """`toolwitness run`, with an empty home and environment, and made-up keys."""
    (work := tmp_path / "work").mkdir()

    def run(provider, command, *flags, **variables):
        environment = {
            "HOME": str(tmp_path),
            "PATH": f"{os.path.dirname(shutil.which('node'))}:{os.defpath}",  # noqa: PTH120
            "ANTHROPIC_BASE_URL": provider.url,
            "OPENAI_BASE_URL": provider.url + "/v1",
            "GOOGLE_GEMINI_BASE_URL": provider.url,
            **dict.fromkeys(("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "CODEX_API_KEY", "GEMINI_API_KEY"), KEY),
            **variables,
        }
        words = [*COMMAND, "run", "--json", "--to", record := tmp_path / "record.jsonl", *flags, "--", *command]
        ended = subprocess.run(
            words, env=environment, cwd=work, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120
        )
        assert record.exists(), ended.stderr
        assert KEY not in record.read_text()
        findings = [json.loads(line) for line in ended.stdout.splitlines() if line.startswith("{")]
        by_verdict = {
            verdict: sorted(each["reason"] for each in findings if each["verdict"] == verdict)
            for verdict in ("blocked", "unobservable", "passed")
        }
        conversations = {each["conversation"] for each in findings}
        output = ended.stdout + ended.stderr
        return SimpleNamespace(status=ended.returncode, output=output, conversations=conversations, **by_verdict)

    return run
