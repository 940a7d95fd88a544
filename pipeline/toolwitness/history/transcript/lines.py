"""What the parts of a transcript say."""

from collections.abc import Iterator
from typing import Any

from toolwitness.dialects.fields import decoded, mapping
from toolwitness.dialects.shape import Answer, Block, Call, Part, Result, Role
from toolwitness.events.models import HistorySnapshot, ModelCall
from toolwitness.events.summaries import cut, labelled
from toolwitness.events.values import as_text
from toolwitness.history.reading.exchange import Exchange, History


def parts_of(half: History | Answer | None) -> Iterator[tuple[Role, Part]]:
    return ((turn.role, part) for turn in (half.turns if half else ()) for part in turn.parts)


def content_of(block: Block) -> Any:
    return block.raw.get("text", block.raw) if isinstance(block.raw, dict) else block.raw


def summarise_exchange(event: ModelCall | HistorySnapshot, exchange: Exchange) -> str:
    history, answer = exchange.history, exchange.answer
    facts = [
        exchange.provider or exchange.dialect_name,
        exchange.model,
        f"turns: {len(history.turns or history.messages):,}" if history else "messages not recorded",
        history and history.has_gaps and "some are missing from the record",
        answer and answer.status and f"status {answer.status}",
        answer and answer.error,
    ]
    if isinstance(event, ModelCall):
        route = {"through": event.gateway, "retries": event.retry_of, "partial output": event.partial_output}
        facts += [labelled(label, value) for label, value in route.items()]
    return ", ".join(cut(fact) for fact in facts if fact)


def content_hash(role: Role, part: Part) -> int:
    """Equal for parts that say the same, within this process only."""
    return hash(_content(role, part))


def _content(role: Role, part: Part) -> tuple[str | None, ...]:
    if isinstance(part, Call):
        return "call", part.id, part.tool, as_text(decoded(part.arguments))
    if isinstance(part, Result):
        return "result", part.id, _unwrapped(part.text)
    content = content_of(part)
    if isinstance(content, dict):  # a cache marker moves from one request to the next
        content = {key: value for key, value in content.items() if key != "cache_control"}
    return role, as_text(content)


def _unwrapped(text: str | None) -> str | None:
    """Gemini takes only objects as results, so a history has `{"output": …}` where the tool gave text."""
    wrapped = text and text.startswith(('{"output":', '{"result":', '{"content":'))
    return as_text(*fields.values()) if wrapped and len(fields := mapping(decoded(text))) == 1 else text
