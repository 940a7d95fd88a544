"""A real `toolwitness serve`, on the store in the working directory."""

import json
import re
import subprocess
import sys
from contextlib import contextmanager
from urllib.request import urlopen

COMMAND = [sys.executable, "-m", "toolwitness"]


@contextmanager
def serve(port=0, *, flags=("--no-sign-in",)):
    command = [*COMMAND, "serve", "--port", str(port), *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            line = process.stderr.readline()
            assert "Listening on http://127.0.0.1:" in line
            process.port = int(re.search(r":(\d+)/?$", line)[1])
            yield process
        finally:
            process.kill()


def link_of(process):
    """The link that signs in. It is printed once."""
    return re.search(r"http://\S+", process.stdout.readline())[0]


def post(process, *events):
    with urlopen(f"http://127.0.0.1:{process.port}/v1/events", json.dumps(events).encode(), 60) as response:
        assert json.load(response)["accepted"] == len(events)
