"""The value of the fixture."""

from collections.abc import Callable

from toolwitness.findings.finding import Finding
from toolwitness.recorder import Recorder


class Witness:
    def __init__(self, recorder: Recorder, judge: Callable[[], list[Finding]]) -> None:
        self._recorder, self._judge = recorder, judge

    @property
    def recorder(self) -> Recorder:
        """A recorder of this test's own."""
        return self._recorder

    @property
    def findings(self) -> list[Finding]:
        """Every finding so far, passes too, as if the run had ended here."""
        return self._judge()
