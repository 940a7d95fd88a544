"""Installs each framework apart from the others, under .cache/frameworks, and again only when its pins change."""

import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parents[1]


def command(name):
    """What starts the agent that is written with this framework."""
    [pins] = (HERE / "pins").glob(f"{name}.*")
    return {".txt": _python, ".json": _node}[pins.suffix](name, installed(pins))


def installed(pins):
    """The folder that has the packages of a requirements file or a package.json."""
    folder = ROOT / ".cache" / "frameworks" / pins.stem
    done = folder / "installed"
    if not done.exists() or done.read_bytes() != pins.read_bytes():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        {".txt": _install_python, ".json": _install_node}[pins.suffix](pins, folder)
        shutil.copy(pins, done)
    return folder


def _install_python(pins, folder):
    uv = [sys.executable, "-m", "uv", "--quiet"]
    subprocess.run([*uv, "venv", "--python", sys.executable, folder], check=True)
    subprocess.run([*uv, "pip", "install", "--python", folder / "bin" / "python", "-r", pins], check=True)


def _install_node(pins, folder):
    shutil.copy(pins, folder / "package.json")
    options = ["--no-package-lock", "--no-audit", "--no-fund", "--ignore-scripts", "--no-update-notifier"]
    subprocess.run(["npm", "install", *options], cwd=folder, check=True)


def _python(name, folder):
    return [folder / "bin" / "python", HERE / "agents" / f"{name}_agent.py"]


def _node(name, folder):
    # Node looks for packages beside the file that imports them.
    for source in (HERE / "agents").glob("*.mjs"):
        shutil.copy(source, folder)
    return [shutil.which("node"), folder / f"{name}_agent.mjs"]
