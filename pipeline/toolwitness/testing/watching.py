"""One test's recording, and whether it fails the test. It is kept as files, and judged as `check` would judge them."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path

import pytest

from toolwitness.audit.offline import judge_all
from toolwitness.findings.finding import Finding
from toolwitness.output.explanations import Explainer
from toolwitness.readers.errors import InputError, NothingRecognisedError
from toolwitness.readers.files import read_paths
from toolwitness.recorder import Recorder
from toolwitness.services.baseline import signature_of
from toolwitness.services.gate import FAIL_ON, QualityGate
from toolwitness.settings.sources import load_settings
from toolwitness.testing.witness import Witness

_FLUSH_SECONDS = 60
_NOTHING = (
    "toolwitness saw no model call or tool call, so it checked nothing. Give the agent `toolwitness.recorder`, "
    "or turn its OpenTelemetry instrumentation on, with opentelemetry-sdk installed."
)
_USAGE = 'The marker is written as `toolwitness(allow=["REASON", ...], fail_on="blocked" or "unobservable")`.'


class WatchedTest:
    def __init__(self, item: pytest.Item, folder: Path, recorder: Recorder) -> None:
        self.witness = Witness(recorder, lambda: self._read()[0])
        self._folder = folder
        self._allowed, self._fail_on = _read_markers(item)
        self._policy = load_settings().policy
        self._explainer = Explainer(show_all=False)

    def judge(self) -> tuple[str, list[str]]:
        """Why the test fails, which is empty if it does not, and what to warn of."""
        findings, errors = self._read()
        gate = QualityGate(Counter(map(signature_of, findings)), self._fail_on, self._allowed)
        notes = list(gate.unknown_reasons())
        if not (findings or errors):
            # Not measured is unobservable.
            (errors if self._fail_on == "unobservable" else notes).append(_NOTHING)
        explained = self._explainer.text(finding for finding in findings if gate.fails(signature_of(finding)))
        return "\n".join(filter(None, [explained, *errors])), notes

    def explanation(self) -> str:
        """For a test that has failed already. Raising here would end pytest's whole run."""
        try:
            return self.judge()[0]
        except Exception as error:
            return f"The recording could not be judged: {error}"

    def _read(self) -> tuple[list[Finding], list[str]]:
        """The findings, and what kept any of the recording from being judged."""
        errors: list[str] = []
        if not self.witness.recorder.flush(_FLUSH_SECONDS):
            errors.append(f"The recorder could not write to {self._folder}.")

        def refuse(error: InputError) -> None:
            if not isinstance(error, NothingRecognisedError):  # such as spans of HTTP requests alone
                errors.append(str(error))

        files = [str(file) for file in sorted(self._folder.glob("*.jsonl"))]
        records = read_paths(files, now=time.time_ns() // 1000, refuse=refuse)
        return list(judge_all(self._explainer.noting_sources(records), self._policy)), errors


@contextmanager
def watching(item: pytest.Item, folder: Path) -> Iterator[WatchedTest]:
    with ExitStack() as stack:
        recorder = stack.enter_context(Recorder(folder / "events.jsonl", spool=folder / ".spool"))
        if find_spec("opentelemetry") and find_spec("opentelemetry.sdk"):
            from toolwitness.testing.spans import capturing_spans

            stack.enter_context(capturing_spans(folder / "spans.jsonl"))
        yield WatchedTest(item, folder, recorder)


def _read_markers(item: pytest.Item) -> tuple[list[str], str]:
    """The reasons of a test, its class and its module add up. The nearest `fail_on` wins."""
    allowed: list[str] = []
    fail_on = "blocked"
    for marker in reversed(list(item.iter_markers("toolwitness"))):
        reasons, fail_on = marker.kwargs.get("allow", ()), marker.kwargs.get("fail_on", fail_on)
        is_known = not marker.args and marker.kwargs.keys() <= {"allow", "fail_on"} and fail_on in FAIL_ON
        if not (is_known and isinstance(reasons, Sequence | set)):
            pytest.fail(_USAGE, pytrace=False)
        allowed += [reasons] if isinstance(reasons, str) else map(str, reasons)
    return allowed, fail_on
