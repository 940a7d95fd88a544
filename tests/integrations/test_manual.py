import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.providers import Provider

PAGE = Path(__file__).parents[2] / "docs/guides/integrations.md"
EXAMPLES = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)


@pytest.mark.parametrize("example", EXAMPLES, ids=["sdk", "langchain"])
def test_each_example_records_a_call(example, trail, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Provider("On time.") as provider:
        for name in ("OPENAI", "ANTHROPIC"):
            monkeypatch.setenv(f"{name}_BASE_URL", provider.url)
            monkeypatch.setenv(f"{name}_API_KEY", "made-up")
        exec(example, names := {})
    names["recorder"].close()
    assert [(event["conversation"], event["agent"]) for event in trail.events()] == [("trip-17", "planner")]
    assert trail.passes("response") == ["completed"]


def test_importing_the_integrations_loads_neither_faust_nor_chdb():
    code = "import sys, toolwitness.integrations.sdk, toolwitness.integrations.langchain; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "toolwitness.recorder" in loaded
    assert {"faust", "chdb"}.isdisjoint(loaded)
