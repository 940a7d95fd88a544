"""Every change to a ledger goes through here, so that it is judged again and, if need be, can be undone."""

from collections import deque
from collections.abc import Callable, Iterable
from itertools import takewhile
from typing import Any, TypeAlias, TypeVar

from msgspec import Struct
from msgspec.structs import astuple

from toolwitness.subjects.base import Subject
from toolwitness.subjects.threads import Round

K = TypeVar("K")
V = TypeVar("V")
S = TypeVar("S", bound=Subject)

# Dictionaries stand in for sets wherever the order of findings would otherwise vary from run to run.
Subjects: TypeAlias = dict[Subject, None]
_Undo: TypeAlias = tuple[Callable[..., object], tuple[Any, ...]]  # a function and its arguments

_ABSENT: Any = object()


class ChangeLog:
    """Notes what each fact changes.

    An event that arrives late belongs before facts that are already folded. Those are undone, and folded again after
    it. Undoing takes memory, so only the latest `depth` facts can be undone, and `depth` is 0 until an event is late.
    """

    def __init__(self, depth: int) -> None:
        self.changed: Subjects = {}  # to be judged again
        self.created: Subjects = {}  # those of `changed` that have never been judged
        self.removed: list[Subject] = []  # judged once, and now undone
        self.resized: dict[Round, None] = {}  # to be weighed again
        self._facts: deque[list[_Undo]] = deque(maxlen=depth)
        self._undo: list[_Undo] | None = None  # for the fact that is being folded

    @property
    def undoable(self) -> int:
        """How many of the latest facts can be undone."""
        return len(self._facts)

    def begin_fact(self) -> None:
        """From the first call on, changes are kept for undoing."""
        self._undo = []
        self._facts.append(self._undo)

    def undo(self, facts: int) -> None:
        for _ in range(facts):
            for function, arguments in reversed(self._facts.pop()):
                function(*arguments)

    def create(self, subject: S) -> S:
        self.changed[subject] = self.created[subject] = None
        if self._undo is not None:
            self._undo.append((self._remove, (subject,)))
        return subject

    def edit(self, subject: S) -> S:
        """Call this before setting a subject's fields."""
        self.changed[subject] = None
        if self._undo is not None:
            self._undo.append((self._restore, (subject, astuple(subject))))
        return subject

    def save(self, record: Struct) -> None:
        """Call this before setting the fields of anything that is not a subject."""
        if self._undo is not None:
            self._undo.append((self._restore, (record, astuple(record))))

    def resize(self, round_: Round) -> None:
        """Call this before changing a round, or anything that the size of one of its results depends on."""
        self.save(round_)
        self.resized[round_] = None

    def recheck(self, subjects: Iterable[Subject]) -> None:
        """For subjects that are unchanged themselves, but whose verdict rests on something that has changed."""
        self.changed.update(dict.fromkeys(subjects))

    def put(self, table: dict[K, V], key: K, value: V) -> V:
        if self._undo is not None:
            old = table.get(key, _ABSENT)
            self._undo.append((table.pop, (key,)) if old is _ABSENT else (table.__setitem__, (key, old)))
        table[key] = value
        return value

    def pop(self, table: dict[K, V], key: K, *, keep_order: bool = False) -> V | None:
        """With `keep_order`, undoing puts the key back in its old place, and not at the end."""
        if self._undo is not None and key in table:
            later = list(takewhile(lambda each: each != key, reversed(table))) if keep_order else []
            self._undo.append((_reinsert, (table, key, table[key], later[::-1])))
        return table.pop(key, None)

    def append(self, items: list[V], item: V) -> None:
        if self._undo is not None:
            self._undo.append((items.pop, ()))
        items.append(item)

    def _remove(self, subject: Subject) -> None:
        self.changed.pop(subject, None)
        if self.created.pop(subject, _ABSENT) is _ABSENT:
            self.removed.append(subject)

    def _restore(self, record: Struct, values: tuple[Any, ...]) -> None:
        for name, value in zip(record.__struct_fields__, values, strict=True):
            setattr(record, name, value)
        if isinstance(record, Subject):
            self.changed[record] = None
        elif isinstance(record, Round):
            self.resized[record] = None


def _reinsert(table: dict[K, V], key: K, value: V, later: list[K]) -> None:
    table[key] = value
    for each in later:
        table[each] = table.pop(each)
