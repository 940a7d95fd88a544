"""Which of a request's parts a thread has shown before, by their place in its conversation and not their content."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TypeAlias

from toolwitness.history.reading.recent import shared_start

PartKey: TypeAlias = tuple[int, int]  # what it says, and which of the thread's parts that say so it is

_ENDS_TRIED = 50


class Places:
    """One thread's. Give it the thread's histories in order, each part as a hash of what it says."""

    def __init__(self) -> None:
        self._said: Counter[int] = Counter()
        self._contents: list[int] = []  # of the latest history and its reply
        self._keys: list[PartKey] = []
        self._reply = 0  # how many of those are the reply's

    def new(self, content: int) -> PartKey:
        self._said[content] += 1
        return content, self._said[content]

    def of(self, history: list[int], reply: list[int], *, continues: bool = False) -> list[PartKey]:
        """The keys of both. A history that `continues` on the provider's server repeats nothing of the last one."""
        contents, before = history + reply, self._contents
        if continues:
            known = self._keys if contents == before else []
        elif overlap := _overlap(before, history):
            end, length = overlap
            kept = self._keys[len(before) - length :]
            known = self._recalled(history[: end - length], self._keys[: len(before) - length], kept) + kept
        else:
            is_second_report = reply and reply == before[len(before) - self._reply :]
            kept = self._keys[-len(reply) :] if is_second_report else []
            known = self._recalled(history, self._keys[: len(before) - len(kept)], kept) + kept
        self._contents, self._reply = contents, len(reply)
        self._keys = known + [self.new(content) for content in contents[len(known) :]]
        return self._keys

    def _recalled(
        self, contents: Sequence[int], previous: Sequence[PartKey], taken: Sequence[PartKey]
    ) -> list[PartKey]:
        """For parts that the latest history does not lead up to, as after a retry or a compaction."""
        if not contents:
            return []
        unused: defaultdict[int, list[PartKey]] = defaultdict(list)
        for each in reversed(previous):
            unused[each[0]].append(each)
        keys, used, tried = [], {*previous, *taken}, Counter[int]()
        for content in contents:
            key: PartKey | None = unused[content].pop() if unused[content] else None
            while key is None and tried[content] < self._said[content]:  # it may be back from an earlier history
                tried[content] += 1
                key = None if (content, tried[content]) in used else (content, tried[content])
            keys.append(key or self.new(content))
            used.add(keys[-1])
        return keys


def _overlap(before: list[int], history: list[int]) -> tuple[int, int] | None:
    """Where the history has the end of the one before, and for how many parts.

    A long stretch counts, and one that leaves few new parts in front of it, since a history grows at its end.
    """
    if not before:
        return None
    if history[: len(before)] == before:
        return len(before), len(before)
    ends = [end for end in range(len(history), 0, -1) if history[end - 1] == before[-1]][:_ENDS_TRIED]
    backwards = before[::-1]

    def fit(stretch: tuple[int, int]) -> tuple[int, int]:
        end, length = stretch
        new_in_front = Counter(history[: end - length]) - Counter(backwards[length:])
        return length - 2 * new_in_front.total(), -end

    return max(((end, shared_start(history[:end][::-1], backwards)) for end in ends), key=fit, default=None)
