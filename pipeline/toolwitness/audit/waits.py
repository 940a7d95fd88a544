"""The subjects of one conversation whose verdict waits for something to arrive."""

from collections.abc import Iterator
from heapq import heappop, heappush
from itertools import count

from toolwitness.checks.subjects import Subject
from toolwitness.events.times import Micros


class Waits:
    """No step looks at more of them than it ends, however many calls are open."""

    def __init__(self) -> None:
        self.since: dict[Subject, Micros] = {}  # the receipt that each waits from; remove one to end its wait
        self._heap: list[tuple[Micros, int, Subject]] = []
        self._numbers = count()

    def begin(self, subject: Subject, since: Micros) -> None:
        if since < self.since.get(subject, since + 1):
            self.since[subject] = since
            heappush(self._heap, (since, next(self._numbers), subject))

    def earliest(self) -> Micros | None:
        while self._heap and self.since.get(self._heap[0][2]) != self._heap[0][0]:
            heappop(self._heap)
        return self._heap[0][0] if self._heap else None

    def over(self, settled_until: Micros) -> Iterator[Subject]:
        while (since := self.earliest()) is not None and since <= settled_until:
            yield heappop(self._heap)[2]
