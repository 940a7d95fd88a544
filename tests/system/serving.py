"""A real `toolwitness serve`, on the store in the working directory."""

import json
import re
import subprocess
import sys
from contextlib import contextmanager
from urllib.request import urlopen

COMMAND = [sys.executable, "-m", "toolwitness"]


@contextmanager
def serve(port=0):
    with subprocess.Popen([*COMMAND, "serve", "--port", str(port)], stderr=subprocess.PIPE, text=True) as process:
        try:
            line = process.stderr.readline()
            assert "Listening on http://127.0.0.1:" in line
            process.port = int(re.search(r":(\d+)/?$", line)[1])
            yield process
        finally:
            process.kill()


def post(process, *events):
    with urlopen(f"http://127.0.0.1:{process.port}/v1/events", json.dumps(events).encode(), 60) as response:
        assert json.load(response)["accepted"] == len(events)
