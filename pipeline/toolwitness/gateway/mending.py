"""`--mend`: the copy of a request that its provider would take, once it has refused the request itself."""

import threading
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, NamedTuple

from toolwitness.dialects.answers import read_answer
from toolwitness.dialects.fields import Json, mapping
from toolwitness.dialects.shape import Result
from toolwitness.events.models import ModelCall
from toolwitness.findings.policy import Policy
from toolwitness.gateway.calls import WireCall
from toolwitness.guards.fitting import ToolOutput, fit_round
from toolwitness.history.reading.exchange import Exchange, read_exchange
from toolwitness.history.reading.raw_messages import fully_parsed
from toolwitness.history.rules.pairing import Pair, pair_history
from toolwitness.recorder.encoding import encode
from toolwitness.recorder.reporter import Reporter
from toolwitness.repair import Edit, mend
from toolwitness.repair.patches import Operation, Plan, apply_patch, value_at

_MAY_BE_MENDED = (400, 404, 413, 422)  # statuses
_MOST_STUCK = 10_000  # conversations
_MOST_REFUSALS = 4  # of one conversation
_REFUSAL_CHARS = 4000


class ProviderRefusal(NamedTuple):
    """What a provider said, without which some faults are not known."""

    status: int | None
    error: str | None
    overflowing: frozenset[int] | None  # after an overflow, the results that were in its request, as hashes


class Mended(NamedTuple):
    original: WireCall
    body: bytes
    repairs: list[tuple[Exchange, tuple[Edit, ...]]]  # each with the request that it was made to
    rounds: list[list[ToolOutput]]  # that were fitted
    refusals: tuple[ProviderRefusal, ...]  # that it answers


@dataclass
class _StuckConversation:
    """A conversation that has needed mending."""

    refusals: tuple[ProviderRefusal, ...] = ()
    recorded: set[int] = field(default_factory=set)  # its edits and fittings that are on record


class Mender:
    """Threads may share one. The same messages are always mended alike, so the provider's cache holds."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._stuck = OrderedDict[str, _StuckConversation]()
        self._lock = threading.Lock()

    @property
    def knows_any(self) -> bool:
        return bool(self._stuck)

    def remember(self, conversation: str, mended: Mended) -> None:
        """Mend the conversation's later requests as this one."""
        self._of(conversation).refusals = mended.refusals

    def recorded_of(self, conversation: str) -> set[int]:
        return self._of(conversation).recorded

    def before_sending(self, call: WireCall, conversation: str | None) -> Mended | None:
        stuck = self._stuck.get(conversation or "")
        return self._mend(call, stuck.refusals, must_explain=False) if stuck else None

    def after_refusal(self, refused: WireCall, earlier: Mended | None = None) -> Mended | None:
        """`earlier` is given if what was refused is a mended copy already."""
        if refused.status not in _MAY_BE_MENDED or not (answer := read_answer(refused.as_event())):
            return None
        call, known = (earlier.original, earlier.refusals) if earlier else (refused, ())
        results = None
        if answer.outcome == "context_overflow":  # one stands for all, so that what was fitted stays so
            pairs = pair_history(read_exchange(call.as_event(answered=False)))
            results = frozenset(_hash(result) for pair in pairs for result in pair.results)
            results = results.union(*(each.overflowing or () for each in known))
            known = tuple(each for each in known if each.overflowing is None)
        said = ProviderRefusal(answer.status, answer.error and answer.error[:_REFUSAL_CHARS], results)
        mended = self._mend(call, (*known[1 - _MOST_REFUSALS :], said), must_explain=True)
        return None if mended and earlier and mended.body == earlier.body else mended

    def fit(self, outputs: list[ToolOutput], agent: str | None, recorder: Reporter | None = None) -> list[Any]:
        """The content of each, or None for one that stays whole."""
        policy = self._policy
        cap = max(policy.tool_caps.get(each.tool, policy.cap_for(agent)) for each in outputs)
        fitted = fit_round(outputs, cap=cap, count_tokens=policy.tokenizer, recorder=recorder)
        return [each.content if each.reduced else None for each in fitted]

    def _of(self, conversation: str) -> _StuckConversation:
        with self._lock:
            stuck = self._stuck[conversation] = self._stuck.pop(conversation, _StuckConversation())
            while len(self._stuck) > _MOST_STUCK:
                self._stuck.popitem(last=False)
        return stuck

    def _mend(self, call: WireCall, refusals: tuple[ProviderRefusal, ...], *, must_explain: bool) -> Mended | None:
        """With `must_explain`, it is None unless the last refusal is mended and no block is left."""
        request, repairs, rounds, patches = fully_parsed(call.request), [], list[list[ToolOutput]](), []
        for refusal in refusals:
            exchange = read_exchange(event := _event(call, request, refusal))
            if refusal.overflowing is not None:
                patch, fitted = self._fitted(exchange, refusal.overflowing, call.headers.get("x-toolwitness-agent"))
                rounds, is_mended = rounds + fitted, bool(fitted)
            else:
                repair = mend(event)
                repairs += [(exchange, repair.edits)] if repair.edits else []
                patch, is_mended = list(repair.patch), bool(repair.edits) and not repair.unmended
            if must_explain and refusal is refusals[-1] and not is_mended:
                return None
            request = apply_patch(request, patch)
            patches += patch
        if not (repairs or rounds):
            return None
        return Mended(call, encode(apply_patch(call.exact_request(), patches)), repairs, rounds, refusals)

    def _fitted(
        self, exchange: Exchange, overflowing: frozenset[int], agent: str | None
    ) -> tuple[list[Operation], list[list[ToolOutput]]]:
        """A result that has come since the overflow goes whole, until the provider refuses that too."""
        request, plan, rounds = exchange.body, Plan(exchange.body), []
        for _, pairs in groupby(pair_history(exchange), lambda pair: pair.round):
            if not (places := [each for each in _results(list(pairs), request) if _hash(each[1]) in overflowing]):
                continue
            contents = self.fit(outputs := [output for *_, output in places], agent)
            rounds += [outputs] if any(each is not None for each in contents) else []
            for (pair, result, key, _), content in zip(places, contents, strict=True):
                if content is not None and key:
                    plan.set((*result.path, key), content)
                elif content is not None and exchange.dialect and pair.call:
                    item, message = value_at(request, pair.call.path), value_at(request, pair.call.path[:2])
                    written = exchange.dialect.write_result(
                        pair.call, content, is_error=result.is_error, item=item, message=message
                    )
                    plan.set(result.path, written)
        return list(plan.patch()), rounds


def _hash(result: Result) -> int:
    return hash(result.text)


def _event(call: WireCall, request: Json, refusal: ProviderRefusal) -> ModelCall:
    answer = {"status": refusal.status, "response": {"error": {"message": refusal.error}}}
    return call.as_event(answered=False).model_copy(update=answer | {"request": request})


def _results(pairs: list[Pair], request: Json) -> Iterator[tuple[Pair, Result, str | None, ToolOutput]]:
    """Those that can be fitted, each with the field that holds its content, if one field does."""
    for pair in pairs:
        if pair.call and len(pair.results) == 1 and (result := pair.results[0]).text and not result.server:
            item = mapping(value_at(request, result.path))
            key = next((key for key in ("content", "output") if isinstance(item.get(key), str | list)), None)
            if key == "content" or not (result.has_media or ("type" in item and not key)):
                content = item["content"] if result.has_media else result.text
                yield pair, result, key, ToolOutput(result.id or "", pair.call.tool or "", content, result.is_error)
