"""After an outage, producers need a moment to deliver what they held back."""

from collections.abc import Callable

from toolwitness.events.times import SECOND, Micros
from toolwitness.findings.policy import Policy

_LONGEST = 60 * SECOND


class Grace:
    """No wait ends until intake has been sound for a minute, or for the call timeout if that is shorter."""

    def __init__(self, policy: Policy, clock: Callable[[], Micros]) -> None:
        self._length = min(policy.wait, _LONGEST)
        self._clock = clock
        self.renew()  # a start may be the end of an outage

    def renew(self) -> None:
        self._until = self._clock() + self._length

    def watermark(self, moment: Micros) -> Micros:
        """`moment`, if silence up to then means anything. 0 still lets what a crash left unjudged come due."""
        return moment if moment >= self._until else 0
