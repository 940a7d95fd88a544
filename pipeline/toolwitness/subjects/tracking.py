"""The only mutable types of a ledger. They note their own changes, so no step of a fold can forget to.

A change marks its subject to be judged again. It is also kept for undoing, because an event that arrives late belongs
before facts that are already folded: those are undone, and folded again after it. Everything else that a ledger holds
is frozen, or is a cache that `tests/ledger/test_tracking.py` names.
"""

from collections import deque
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from itertools import takewhile
from typing import Any, NoReturn, TypeAlias, TypeVar
from weakref import ref

from msgspec import Struct
from msgspec.structs import force_setattr

K = TypeVar("K")
V = TypeVar("V")

_Undo: TypeAlias = tuple[Callable[..., object], tuple[Any, ...]]  # a function and its arguments


class ChangeLog:
    """What the facts have changed. Undoing takes memory, so only the latest `depth` facts can be undone.

    Dictionaries stand in for sets, or the order of findings would vary from run to run.
    """

    def __init__(self, depth: int) -> None:
        self.changed: dict[Any, None] = {}  # the subjects to be judged again
        self.created: dict[Any, None] = {}  # those of them that have never been judged
        self.removed: list[Any] = []  # judged once, and now undone
        self.resized: dict[Any, None] = {}  # the rounds to be weighed again
        self.undos: list[_Undo] | None = None  # of the fact that is being folded
        self._facts: deque[list[_Undo]] = deque(maxlen=depth)

    @property
    def undoable(self) -> int:
        """How many of the latest facts can be undone."""
        return len(self._facts)

    def record(self, step: Callable[[V], None], fact: V, *, undoable: bool) -> None:
        """Fold a fact by this step. Once one is undoable, all later ones must be."""
        if undoable:
            self.undos = []
            self._facts.append(self.undos)
        outer = _active.set(self)
        try:
            step(fact)
        finally:
            _active.reset(outer)
            self.undos = None

    def undo(self, facts: int) -> None:
        self.record(self._undo, facts, undoable=False)

    def create(self, subject: "Tracked") -> None:
        self.changed[subject] = self.created[subject] = None
        if self.undos is not None:
            self.undos.append((self._remove, (subject,)))

    def recheck(self, subjects: Iterable["Tracked"]) -> None:
        self.changed.update(dict.fromkeys(subjects))

    def _undo(self, facts: int) -> None:
        for _ in range(facts):
            for function, arguments in reversed(self._facts.pop()):
                function(*arguments)

    def _remove(self, subject: "Tracked") -> None:
        self.changed.pop(subject, None)
        if subject in self.created:
            del self.created[subject]
        else:
            self.removed.append(subject)


_active: ContextVar[ChangeLog | None] = ContextVar("change_log", default=None)
active_log = _active.get  # None outside a fold


def recheck(subjects: Iterable["Tracked"]) -> None:
    """For subjects that are unchanged themselves, but whose verdict rests on something that has changed."""
    if log := active_log():
        log.recheck(subjects)


class Tracked(Struct, eq=False, weakref=True):
    """A record whose fields a fold may set."""

    def __setattr__(self, name: str, value: object) -> None:
        if log := active_log():
            self.note_change(log, name, value)
            if log.undos is not None:
                log.undos.append((setattr, (self, name, getattr(self, name))))
        force_setattr(self, name, value)

    def note_change(self, log: ChangeLog, name: str, value: object) -> None:
        """Mark what rests on a field, before it gets this value."""


def _untracked(*_: Any, **__: Any) -> NoReturn:
    raise TypeError("This change could not be undone.")


class Table(dict[K, V]):
    """Undoing a `pop` puts the key back at the end. Use an OrderedTable if the order of the keys matters."""

    __slots__ = ()
    __delitem__ = __ior__ = clear = popitem = update = _untracked

    def __setitem__(self, key: K, value: V) -> None:
        if (log := active_log()) and log.undos is not None:
            log.undos.append((self.__setitem__, (key, self[key])) if key in self else (self.pop, (key,)))
        _set_item(self, key, value)

    def setdefault(self, key: K, default: V) -> V:
        if key not in self:
            self[key] = default
        return self[key]

    def pop(self, key: K, default: Any = None) -> V | None:  # type: ignore[override]
        """A missing key is no error."""
        if (log := active_log()) and log.undos is not None and key in self:
            log.undos.append((self._put_back, (key, self[key], self._keys_after(key))))
        return dict.pop(self, key, default)

    def _keys_after(self, key: K) -> list[K]:
        return []

    def _put_back(self, key: K, value: V, later: list[K]) -> None:
        self[key] = value
        for each in later:
            _set_item(self, each, dict.pop(self, each))


_set_item = dict.__setitem__


class OrderedTable(Table[K, V]):
    __slots__ = ()

    def _keys_after(self, key: K) -> list[K]:
        return list(takewhile(lambda each: each != key, reversed(self)))[::-1]


class FieldTable(OrderedTable[K, V]):
    """One that is a record's field, so that a change to it is a change to that record."""

    __slots__ = ("_name", "_owner")

    def __init__(self, owner: Tracked, name: str) -> None:
        self._owner, self._name = ref(owner), name

    def __setitem__(self, key: K, value: V) -> None:
        self._note()
        super().__setitem__(key, value)

    def pop(self, key: K, default: Any = None) -> V | None:  # type: ignore[override]
        self._note()
        return super().pop(key, default)

    def _note(self) -> None:
        if (log := active_log()) and (owner := self._owner()):
            owner.note_change(log, self._name, None)


class AppendOnly(list[V]):
    __slots__ = ()
    __delitem__ = __iadd__ = __imul__ = __setitem__ = _untracked
    clear = extend = insert = pop = remove = reverse = sort = _untracked

    def append(self, item: V) -> None:
        if (log := active_log()) and log.undos is not None:
            log.undos.append((list.pop, (self,)))
        list.append(self, item)
