"""The worked examples of CONTRIBUTING.md, applied to a copy of the source."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "CONTRIBUTING.md").read_text(encoding="utf-8")


def patched(text, diff):
    """Apply a diff whose hunks are separated by `...`."""
    for hunk in diff.split("...\n"):
        lines = hunk.splitlines(keepends=True)
        old, new = ("".join(line[1:] for line in lines if line[0] != other) for other in "+-")
        assert text.count(old) == 1, f"CONTRIBUTING.md quotes lines that the source no longer has:\n{old}"
        text = text.replace(old, new)
    return text


def follow(heading, folder):
    """Make each edit of the section. A block's first line names its file. Return the test files that it adds."""
    section = PAGE.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    blocks = re.findall(r"(?s)```(python|diff)\n# (\S+)\n(.*?)```", section)
    for language, name, body in blocks:
        file = folder / name
        file.write_text(patched(file.read_text("utf-8"), body) if language == "diff" else body, "utf-8")
    return [name for _, name, _ in blocks if Path(name).name.startswith("test_")]


@pytest.mark.parametrize("heading", ["Add a check", "Add a dialect"])
def test_the_example_passes_its_own_tests(heading, tmp_path):
    for folder in ("pipeline", "tests"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    [tests] = follow(heading, tmp_path)
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "pipeline"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "--noconftest", "--import-mode=importlib", tests]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
