"""A model call or a snapshot in words. The terminal and the pages both draw on this."""

from collections.abc import Iterator
from typing import Any

from toolwitness.dialects.exchange import read_exchange, read_snapshot
from toolwitness.dialects.shape import Answer, Block, Exchange, History, Part, Role
from toolwitness.events.models import HistorySnapshot, ModelCall
from toolwitness.events.summaries import cut, labelled


def exchange_of(event: ModelCall | HistorySnapshot) -> Exchange:
    return read_exchange(event) if isinstance(event, ModelCall) else read_snapshot(event.messages, event.dialect)


def parts_of(half: History | Answer | None) -> Iterator[tuple[Role, Part]]:
    return ((turn.role, part) for turn in (half.turns if half else ()) for part in turn.parts)


def content_of(block: Block) -> Any:
    return block.raw.get("text", block.raw) if isinstance(block.raw, dict) else block.raw


def summarise_exchange(event: ModelCall | HistorySnapshot, exchange: Exchange) -> str:
    history, answer = exchange.history, exchange.answer
    facts = [
        exchange.provider or exchange.dialect,
        exchange.model,
        f"turns: {len(history.turns):,}" if history else "messages not recorded",
        answer and answer.status and f"status {answer.status}",
        answer and answer.error,
    ]
    if isinstance(event, ModelCall):
        route = {"through": event.gateway, "retries": event.retry_of, "partial output": event.partial_output}
        facts += [labelled(label, value) for label, value in route.items()]
    return ", ".join(cut(fact) for fact in facts if fact)
