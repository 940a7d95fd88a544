"""The subjects of one conversation whose verdict waits for something to arrive."""

from collections.abc import Iterator
from heapq import heappop, heappush
from itertools import count

from toolwitness.events.times import Micros
from toolwitness.subjects.base import Subject


class Waits:
    """No step looks at more of them than it ends, however many calls are open."""

    def __init__(self) -> None:
        self._since: dict[Subject, Micros] = {}  # when the event that each waits from was received
        self._heap: list[tuple[Micros, int, Subject]] = []
        self._numbers = count()

    def begin(self, subject: Subject, since: Micros) -> None:
        if since < self._since.get(subject, since + 1):
            self._since[subject] = since
            heappush(self._heap, (since, next(self._numbers), subject))

    def end(self, subject: Subject) -> None:
        self._since.pop(subject, None)

    def earliest(self) -> Micros | None:
        while self._heap and self._since.get(self._heap[0][2]) != self._heap[0][0]:
            heappop(self._heap)
        return self._heap[0][0] if self._heap else None

    def over(self, settled_until: Micros) -> Iterator[Subject]:
        while (since := self.earliest()) is not None and since <= settled_until:
            yield heappop(self._heap)[2]
