"""When each conversation next has a wait to end."""

from heapq import heapify, heappop, heappush

from toolwitness.events.times import Micros


class Deadlines:
    """Outlives eviction: a conversation that has gone silent must still time out."""

    def __init__(self) -> None:
        self._current: dict[str, Micros] = {}
        self._heap: list[tuple[Micros, str]] = []  # may hold deadlines that have since moved

    def set(self, conversation: str, deadline: Micros | None) -> None:
        if deadline is None:
            self._current.pop(conversation, None)
        elif self._current.get(conversation) != deadline:
            self._current[conversation] = deadline
            heappush(self._heap, (deadline, conversation))
            if len(self._heap) > 2 * len(self._current) + 1000:
                self._heap = [(moment, name) for name, moment in self._current.items()]
                heapify(self._heap)

    def due(self, clock: Micros, limit: int) -> list[str]:
        """They stay due until they are set again, so a failed batch loses none."""
        due: dict[str, Micros] = {}
        while self._heap and self._heap[0][0] <= clock and len(due) < limit:
            deadline, conversation = heappop(self._heap)
            if self._current.get(conversation) == deadline:
                due[conversation] = deadline
        for conversation, deadline in due.items():
            heappush(self._heap, (deadline, conversation))
        return list(due)
