"""Trimming a history to a budget, by whole rounds."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

from toolwitness.checks.repair import GUARDS
from toolwitness.dialects.shape import Block
from toolwitness.guards.given import GivenHistory
from toolwitness.history.reading.exchange import History
from toolwitness.history.rules.pairing import Pair, pair_history
from toolwitness.recorder import Recorder
from toolwitness.recorder.encoding import encode


@dataclass(frozen=True, slots=True)
class Trimmed:
    history: Any
    dropped: int  # messages
    tokens: int | None  # of what is left; None if the counter failed
    fits: bool


class _Cut(NamedTuple):
    start: int  # the index from which all messages are kept
    prompt: int | None = None  # the earlier user message to keep, if `start` is the model's message


def trim_history(
    request_or_messages: Any,
    budget: int,
    *,
    count_tokens: Callable[[str], int] | None = None,
    dialect: str | None = None,
    recorder: Recorder | None = None,
) -> Trimmed:
    """Drop the oldest rounds until the rest fits. Without `count_tokens`, each UTF-8 byte counts as a token."""
    if budget < 0:
        raise ValueError(f"The budget is {budget}; give a number of tokens that is not negative.")
    given = GivenHistory(request_or_messages, dialect)
    messages, own = given.messages_in(given.body), given.messages_in(given.original)

    def count(value: Any) -> int:
        return int(count_tokens(encode(value).decode())) if count_tokens else len(encode(value))

    try:
        costs = [count(message) for message in messages]
        frame = count(given.with_messages([]) if messages else given.body) if isinstance(given.body, dict) else 0
    except Exception as error:  # a broken counter must not cost good history
        if recorder:
            recorder.check_result("trim_history", "history", "unobservable", "token_count_unavailable", detail=error)
        return Trimmed(given.with_messages(own) if own else given.body, 0, None, False)
    history = given.exchange.history
    if not messages or history is None:
        return Trimmed(given.body, 0, frame, frame <= budget)

    kept, tokens = _fitting(history, pair_history(given.exchange), costs, budget - frame)
    tokens += frame
    dropped = len(messages) - len(kept)
    if recorder and dropped:
        after = [messages[n] for n in kept]
        recorder.history_repair(
            "drop_messages", before=messages, after=after, adapter=GUARDS, dialect=history.dialect.name
        )
    return Trimmed(given.with_messages([own[n] for n in kept]), dropped, tokens, tokens <= budget)


def _pinned(history: History, pairs: list[Pair]) -> set[int]:
    """Return the messages that are never dropped: system messages, and results for calls on the provider's server."""
    awaited = [result for pair in pairs if pair.gap == "hidden" for result in pair.results if not result.server]
    system = [turn for turn in history.turns if turn.role == "system"]
    return {int(result.path[1]) for result in awaited} | {int(turn.path[1]) for turn in system}


def _cuts(history: History, pairs: list[Pair], length: int) -> Iterator[_Cut]:
    """Yield the possible cuts, oldest first: where a round begins, and no call is separated from its result."""
    spans = [0] * (length + 1)
    for pair in pairs:
        places = [int(half.path[1]) for half in (pair.call, *pair.results) if half]
        spans[min(places) + 1] += 1
        spans[max(places) + 1] -= 1
    parted = list(accumulate(spans))
    prompt, previous = None, None
    for turn in history.turns:
        if turn.role == "system":
            continue
        n = int(turn.path[1])
        if turn.role == "user" and turn.parts and all(isinstance(part, Block) for part in turn.parts):
            prompt = n
            if not parted[n]:
                yield _Cut(n)
        # If `prompt` is None, the original history did not begin with a user message either.
        elif turn.role == "assistant" and previous != "assistant" and not parted[n]:
            yield _Cut(n, prompt)
        previous = turn.role


def _fitting(history: History, pairs: list[Pair], costs: list[int], room: int) -> tuple[list[int], int]:
    """The indexes of the messages that the first cut to fit leaves, or else the last cut; and their tokens."""
    pinned = _pinned(history, pairs)
    saved, whole = [0, *accumulate(0 if n in pinned else cost for n, cost in enumerate(costs))], sum(costs)
    for cut in (_Cut(0), *_cuts(history, pairs, len(costs))):
        if (tokens := whole - saved[cut.start] + (0 if cut.prompt is None else costs[cut.prompt])) <= room:
            break
    return [n for n in range(len(costs)) if n >= cut.start or n == cut.prompt or n in pinned], tokens
