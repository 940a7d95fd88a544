"""Which credentials reached a model: finding them in requests, and folding them into one subject for each."""

from toolwitness.dialects import Dialect, requests
from toolwitness.dialects.fields import mapping
from toolwitness.dialects.shape import Call, Part, Result, Turn, format_path
from toolwitness.events.bounds import shortened
from toolwitness.events.values import canonical
from toolwitness.history.incremental.summariser import HistorySummary, SegmentedHistory
from toolwitness.history.reading.exchange import Exchange
from toolwitness.history.reading.preambles import Preamble
from toolwitness.ledger.invocations import Invocations
from toolwitness.masking.credentials import credential_names, described
from toolwitness.subjects.claims import ExposedCredential
from toolwitness.subjects.facts import ExchangeFact, Sighting, Sightings
from toolwitness.subjects.tracking import Table

_SIGHTING_BYTES = 500


class CredentialFinder:
    """One conversation's. It searches a message when the reader first reads it, and remembers only what it found."""

    def __init__(self) -> None:
        self.memory = 0
        self._in_messages = Table[Dialect, dict[bytes, tuple[Sighting, ...]]]()  # by digest
        self._beside = Table[str, tuple[int, tuple[Sighting, ...]]]()  # the latest prompt and tools, with their hashes
        self._chains = Table[tuple[Sightings | None, int | None, tuple[Sighting, ...]], Sightings]()

    def sightings(self, exchange: Exchange, preamble: Preamble, in_prompt: tuple[str, ...]) -> Sightings | None:
        """For a request. `in_prompt` names those of a prompt that a span keeps apart from its request."""
        request, history = mapping(exchange.body), exchange.history
        beside = [Sighting(name, "prompt") for name in in_prompt]
        beside += self._in_field("prompt", preamble.prompt)
        beside += self._in_field("tools", preamble.tools)
        if not isinstance(history, SegmentedHistory):
            beside += () if history else self._in_field("input", canonical(requests.other_inputs(request)))
            beside += (each for turn in (history.turns if history else ()) for each in _in_turn(turn))
        chain = self._link(None, None, tuple(beside)) if beside else None
        if isinstance(history, SegmentedHistory):
            digests, known = history.messages.digests, self._in_messages.setdefault(history.dialect, {})
            known |= {digests[n]: found for n, turn in history.new_turns.items() if (found := _in_turn(turn))}
            for index in [n for n, digest in enumerate(digests) if digest in known] if known else ():
                chain = self._link(chain, index, known[digests[index]])
        return chain

    def _in_field(self, place: str, text: bytes) -> tuple[Sighting, ...]:
        if not text:
            return ()
        if self._beside.get(place, (None,))[0] != hash(text):
            self._beside[place] = hash(text), tuple(Sighting(name, place) for name in credential_names(text))
        return self._beside[place][1]

    def _link(self, earlier: Sightings | None, index: int | None, found: tuple[Sighting, ...]) -> Sightings:
        if (chain := self._chains.get(key := (earlier, index, found))) is None:
            chain = self._chains[key] = Sightings(earlier, index, found)
            self.memory += _SIGHTING_BYTES * len(found)
        return chain


def _in_turn(turn: Turn) -> tuple[Sighting, ...]:
    found: list[Sighting] = []
    for part in turn.parts:
        if (content := _content(part)) and (names := credential_names(canonical(content))):
            place = "result" if isinstance(part, Result) else "call" if isinstance(part, Call) else turn.role
            call = (shortened(part.id), shortened(part.tool)) if isinstance(part, Call | Result) else (None, None)
            found += (Sighting(name, place, part.path, *call) for name in names)
    return tuple(found)


def _content(part: Part) -> object:
    """What the model reads of it. It does not read the address of an image or a file, which is often signed."""
    if isinstance(part, Call):
        return part.arguments
    if isinstance(part, Result) or part.kind in ("text", "thinking"):
        return part.text
    source = mapping(mapping(part.raw).get("source"))
    return part.raw if part.kind != "media" or source.get("type") in ("text", "content") else None


class ExposureLedger:
    def __init__(self) -> None:
        self._exposed = Table[str, ExposedCredential]()
        self._folded = Table[Sightings, bool]()  # whether a request that held them was accepted

    def request(self, fact: ExchangeFact, invocations: Invocations) -> None:
        """The first request to hold a credential, and its first place there, say where it came from."""
        chain, new = fact.credentials, []
        while chain and self._folded.get(chain) not in (True, fact.accepted):
            self._folded[chain] = fact.accepted
            new.append(chain)
            chain = chain.earlier
        tools: dict[tuple[int, str], str | None] | None = None
        for link in reversed(new):
            for sighting in link.found:
                if (exposed := self._exposed.get(name := sighting.name)) is None:
                    tool = sighting.tool if sighting.place == "result" else None
                    if sighting.place == "result" and not tool and sighting.call_id:
                        tools = _tools_in(fact.history) if tools is None else tools
                        call = invocations.latest(sighting.call_id)  # the provider may hold the history
                        tool = tools.get((link.index or 0, sighting.call_id)) or (call.tool if call else None)
                    # The same message may have stood elsewhere when it was read.
                    path = sighting.path if link.index is None else (sighting.path[0], link.index, *sighting.path[2:])
                    exposed = ExposedCredential(("credential", name), name, fact.origin, tool, what=described(name))
                    exposed.place, exposed.path, exposed.call_id = sighting.place, format_path(path), sighting.call_id
                    self._exposed[name] = exposed
                if fact.accepted and not exposed.accepted:
                    exposed.accepted = True


def _tools_in(history: HistorySummary | None) -> dict[tuple[int, str], str | None]:
    """The tool of each result, by the index of its message and its call's id."""
    tools, start = {}, 0
    for segment in history.segments if history else ():
        for pair in segment.pairs:
            if pair.result:
                tools[int(pair.result.path[1]) - segment.start + start, pair.call_id] = pair.tool
        start += segment.length
    return tools
