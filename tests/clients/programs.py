"""The real clients. Run this to install them, since their tests have no network."""

import shutil
import subprocess
import sys
from pathlib import Path

from tests.frameworks import environments
from tests.frameworks.setups import SETUPS

HERE = Path(__file__).parent
GO_AGENT = environments.ROOT / ".cache" / "clients-go"
LLAMA, MODEL = environments.ROOT / ".cache" / "llama", environments.ROOT / ".cache" / "smollm2.gguf"


def from_npm(name):
    modules = environments.installed(HERE / "clients.json") / "node_modules"
    # Claude Code's install script, which is not run, would link this.
    return (
        next(modules.glob("@anthropic-ai/claude-code-linux-*/claude")) if name == "claude" else modules / ".bin" / name
    )


def sdk_agent(language, api):
    if language == "python":
        python = environments.command("adk")[0] if api == "gemini" else sys.executable
        return [python, HERE / "sdks.py", api]
    if language == "node":
        return [shutil.which("node"), environments.installed(HERE / "clients.json") / "sdks.mjs", api]
    return [GO_AGENT, api]


if __name__ == "__main__":
    for framework in {setup.framework for setup in SETUPS.values()}:
        environments.command(framework)
    shutil.copy(HERE / "sdks.mjs", environments.installed(HERE / "clients.json"))
    subprocess.run(["go", "build", "-o", GO_AGENT, "."], cwd=HERE / "go", check=True)
    if not LLAMA.exists():
        subprocess.run(
            ["micromamba", "create", "-yq", "-p", LLAMA, "-c", "conda-forge", "llama.cpp=*=cpu*"], check=True
        )
    if not MODEL.exists():
        python = environments.installed(HERE / "converter.txt") / "bin/python"
        subprocess.run([python, HERE / "converter.py", unfinished := MODEL.with_suffix(".part")], check=True)
        unfinished.rename(MODEL)
