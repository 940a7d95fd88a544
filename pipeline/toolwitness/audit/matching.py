"""Which use of a call id an event or a history means, where ids are reused, missing or trimmed away."""

from bisect import bisect_left
from collections.abc import Container, Sequence

from toolwitness.checks.facts import CallShape, Origin, ShownPair
from toolwitness.checks.subjects import Thread, Use

_SIDE_BY_SIDE = 64  # how many open calls a tool's span is compared with


class Uses:
    """Every use of every call id in one thread. Each look-up begins a new use where none fits."""

    def __init__(self, thread: Thread) -> None:
        self._thread = thread
        self._by_id: dict[str, list[Use]] = {}
        self._by_round: dict[tuple[str, str], Use] = {}
        self._places: dict[tuple[str, int], list[int]] = {}  # of each (reused id, signature) in `_by_id`
        self._nameless: dict[int, Use] = {}  # id-less calls of replies, which a client may yet give an id
        self._asked: list[Use] = []  # the calls of replies since the last tool span
        self._ran = False

    def for_run(self, call_id: str, call: CallShape, origin: Origin) -> Use:
        """A tool's span. Its arguments are the framework's, and another span may tell of the same run."""
        self._ran = True
        if call_id == origin.span:  # it has no call id
            open_ = [use for use in self._asked if use.tool == call.tool and not (use.reported or use.answered)]
            alike = [use for use in open_ if use.call and use.call.signature == call.signature]
            if asked := alike or [use for use in open_ if use.call and not use.call.problem]:
                self._by_id[call_id] = asked[:1]
        uses = self._known(call_id, call) or ()
        # Sub-agents that run side by side may each have a call with this id.
        for use in reversed(uses[-_SIDE_BY_SIDE:]):
            if not use.reported and use.call and use.call.signature == call.signature:
                return use
        last = uses[-1] if uses else None
        if last and (not last.reported or (last.call_history == self._thread.histories and last.tool == call.tool)):
            return last
        return self._begin(call_id, origin)

    def for_call(self, call_id: str, call: CallShape, origin: Origin) -> Use:
        """A `tool.call` event. The use has been `reported` already only if the id stands twice in one round."""
        if origin.round is not None and (use := self._by_round.get((call_id, origin.round))):
            return use
        uses = self._known(call_id, call)
        use = uses[-1] if uses else None
        if use is None or use.reported or _in_other_round(use, origin) or not _could_be(use, call):
            use = self._begin(call_id, origin)
        return self._note_round(call_id, use, origin)

    def for_result(self, call_id: str, origin: Origin) -> Use:
        if origin.round is not None and (use := self._by_round.get((call_id, origin.round))):
            return use
        uses = self._by_id.get(call_id)
        if uses and not (uses[-1].results and _in_other_round(uses[-1], origin)):
            return uses[-1]
        return self._note_round(call_id, self._begin(call_id, origin), origin)

    def for_mention(self, call_id: str, origin: Origin) -> Use:
        """A reduction or a repair, which may well be made in a later round than the call."""
        if origin.round is not None and (use := self._by_round.get((call_id, origin.round))):
            return use
        uses = self._by_id.get(call_id)
        return uses[-1] if uses else self._begin(call_id, origin)

    def latest(self, call_id: str) -> Use | None:
        uses = self._by_id.get(call_id)
        return uses[-1] if uses else None

    def before(self, call_id: str, use: Use) -> Use | None:
        uses = self._by_id[call_id]
        return uses[-2] if len(uses) > 1 and uses[-1] is use else None

    def for_reply(self, pair: ShownPair, origin: Origin, taken: Container[Use]) -> Use:
        """A call in a model's reply, which cannot be one that is `taken` by its request or by the same reply."""
        uses = self._by_id.get(pair.call_id)
        if uses and pair.call is None:
            return uses[-1]
        if uses and pair.call and (use := uses[-1]) not in taken and not _in_other_round(use, origin):
            same = use.call is None or use.call.signature == pair.call.signature
            if (same and not use.answered) if use.replied else (same or not use.answered):
                return self._note_round(pair.call_id, use, origin)
        use = self._begin(pair.call_id, origin, pair)
        if origin.span:
            self._asked, self._ran = [*(() if self._ran else self._asked[-_SIDE_BY_SIDE:]), use], False
        if pair.call and not pair.has_id:
            self._nameless[pair.call.signature] = use
        return self._note_round(pair.call_id, use, origin)

    def for_history(self, pairs: Sequence[ShownPair], origin: Origin) -> tuple[Use, ...]:
        """A history's uses of an id are a run of the thread's, which need not start at the first."""
        next_place: dict[str, int] = {}
        matched = []
        for pair in pairs:
            uses = self._known(pair.call_id, pair.call)
            place = next_place.get(pair.call_id, 0)
            if uses and place < len(uses):
                place = self._align(pair, uses, place, pairs)
            use = uses[place] if uses and place < len(uses) else self._begin(pair.call_id, origin, pair)
            next_place[pair.call_id] = place + 1
            matched.append(use)
        return tuple(matched)

    def index(self, call_id: str, use: Use, call: CallShape) -> None:
        """Called once a use's call is known, so that a trimmed history can find it again."""
        uses = self._by_id[call_id]
        if len(uses) > 1 and uses[-1] is use:
            self._places.setdefault((call_id, call.signature), []).append(len(uses) - 1)

    def clear(self) -> None:
        for uses in self._by_id.values():
            for use in uses:
                use.round = None

    def _align(self, pair: ShownPair, uses: list[Use], place: int, pairs: Sequence[ShownPair]) -> int:
        known = uses[place].call
        if pair.call is None:
            if place or len(uses) == 1:
                return place
            # A result at the cut edge of a history answers the use just before those that the history holds.
            later = next((each.call for each in pairs if each.call and each.call_id == pair.call_id), None)
            found = self._find(pair.call_id, later, 1) if later else None
            return (len(uses) if found is None else found) - 1
        if known is None or known.signature == pair.call.signature:
            return place
        if (found := self._find(pair.call_id, pair.call, place)) is not None:
            return found
        # Other arguments under a known id were rewritten by an adapter, unless the id is evidently being reused.
        rewritten = len(uses) == 1 or known.problem or pair.call.problem or not uses[place].first_shown
        return place if rewritten and (known.tool == pair.tool or not uses[place].first_shown) else len(uses)

    def _find(self, call_id: str, call: CallShape, start: int) -> int | None:
        places = self._places.get((call_id, call.signature), ())
        index = bisect_left(places, start)
        return places[index] if index < len(places) else None

    def _known(self, call_id: str, call: CallShape | None) -> list[Use] | None:
        uses = self._by_id.get(call_id)
        if uses is None and self._nameless and call and (use := self._nameless.pop(call.signature, None)):
            uses = self._by_id[call_id] = [use]
        return uses

    def _begin(self, call_id: str, origin: Origin, pair: ShownPair | None = None) -> Use:
        uses = self._by_id.setdefault(call_id, [])
        number = len(uses) + 1
        label = call_id if pair is None or pair.has_id else f"{pair.tool or 'call'}:{call_id[:8]}"
        key = ("call", self._thread.name, call_id, number)
        uses.append(Use(key, label if number == 1 else f"{label}#{number}", origin, thread=self._thread))
        return uses[-1]

    def _note_round(self, call_id: str, use: Use, origin: Origin) -> Use:
        if origin.round is not None:
            self._by_round[call_id, origin.round] = use
        return use


def _in_other_round(use: Use, origin: Origin) -> bool:
    if origin.round is None:
        return False
    name = use.round.name if use.round else None
    return name is not None and name != origin.round


def _could_be(use: Use, call: CallShape) -> bool:
    """A call that a history has already closed is this one only if it reads the same."""
    return use.call is None or use.first_shown is None or use.call.signature == call.signature
