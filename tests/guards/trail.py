"""A recorder that writes to a file, and what the pipeline makes of that file."""

import json
from contextlib import contextmanager

import pytest

from toolwitness import Recorder
from toolwitness.audit.offline import judge_all
from toolwitness.findings.policy import Policy
from toolwitness.readers.files import read_paths


class Trail:
    def __init__(self, folder):
        self._folder, self._file = folder, folder / "events.jsonl"

    @contextmanager
    def recording(self):
        with Recorder(self._file, spool=self._folder / "spool") as recorder:
            yield recorder

    def types(self):
        return [json.loads(line)["type"] for line in self._file.read_bytes().splitlines()]

    def findings(self, *checks):
        found = judge_all(read_paths([str(self._file)], now=0, refuse=pytest.fail), Policy())
        return [each for each in found if not checks or each.check in checks]
