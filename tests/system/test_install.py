"""The command works when it is installed, and not only from a checkout."""

import json
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.cli.invoke import UNANSWERED, write

pytestmark = pytest.mark.system

ROOT = Path(__file__).parents[2]
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
OFFLINE = ["--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir"]


def output_of(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def as_wheel(folder):
    output_of(*PIP, "wheel", *OFFLINE, ROOT, cwd=folder)
    return next(folder.glob("toolwitness-*.whl"))


def as_git_url(folder):
    """The working tree as a repository of its own, so that what git ignores is missed here too."""
    repository = folder / "repository"
    shutil.copytree(ROOT / "pipeline", repository / "pipeline")
    for name in ["pyproject.toml", "README.md", ".gitignore"]:
        shutil.copy(ROOT / name, repository)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for step in [["init"], ["add", "."], ["commit", "--message=Test"]]:
        output_of(*git, *step, cwd=repository)
    return f"git+{repository.as_uri()}"


@pytest.mark.parametrize(
    "package", [as_wheel, pytest.param(as_git_url, marks=pytest.mark.skipif(not shutil.which("git"), reason="no git"))]
)
def test_the_installed_command_imports_and_lists_findings_outside_the_checkout(package, tmp_path):
    environment = tmp_path / "environment"
    python, command = environment / "bin/python", environment / "bin/toolwitness"
    output_of(sys.executable, "-m", "venv", "--without-pip", environment, cwd=tmp_path)
    # This lends it our dependencies but not the editable checkout: .pth files in a lent folder are not read.
    (next(environment.glob("lib/python*/site-packages")) / "lent.pth").write_text(sysconfig.get_path("purelib"))
    output_of(python, *PIP[1:], "install", "--ignore-installed", *OFFLINE, package(tmp_path), cwd=tmp_path)

    installed = output_of(python, "-c", "import toolwitness; print(toolwitness.__file__)", cwd=tmp_path)
    assert Path(installed).is_relative_to(environment)
    output_of(command, "import", write(tmp_path / "request.json", UNANSWERED), cwd=tmp_path)
    listed = output_of(command, "findings", "--json", "--verdict", "blocked", cwd=tmp_path)
    assert json.loads(listed)["reason"] == "missing_result"
