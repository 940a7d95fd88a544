"""One-line summaries of the events that hold no history, for the terminal and the pages."""

from collections.abc import Iterator

from toolwitness.events.models import (
    CheckResult,
    CitationCheck,
    ConversationLabels,
    DraftDecision,
    Event,
    HistoryRepair,
    RoutingConfig,
    RunFailure,
    ToolCall,
    ToolReduction,
    ToolResult,
)
from toolwitness.events.values import as_text, excerpt

_EXCERPT = 120


def summarise(event: Event) -> str:
    return ", ".join(fact for fact in _facts(event) if fact)


def cut(value: object) -> str:
    return "" if value is None else excerpt(as_text(value), _EXCERPT)


def labelled(label: str, value: object) -> str:
    """Return the label followed by the shortened value, or an empty string if the value is None."""
    return "" if value is None else f"{label} {cut(value)}"


def _facts(event: Event) -> Iterator[str]:
    match event:
        case ToolCall():
            yield f"{cut(event.call_id)}: {cut(event.tool)} {cut(event.arguments)}"
        case ToolResult():
            tokens = "" if event.tokens is None else f" ({event.tokens:,} tokens)"
            state = f" (approval {event.approval})" if event.approval else " failed" * bool(event.is_error)
            yield f"{cut(event.call_id)}{state}{tokens}: {cut(event.content)}"
        case ToolReduction():
            yield f"{cut(event.call_id)}: {cut(event.level)} by {cut(event.reducer)}{' (generic)' * event.generic}"
            yield f"for {event.reason}"
            counts = {"from": event.tokens_before, "to": event.tokens_after}
            yield " ".join(f"{word} {count:,} tokens" for word, count in counts.items() if count is not None)
            yield labelled("spilled to", event.spill and event.spill.path)
        case HistoryRepair():
            yield " ".join(filter(None, [event.action, labelled("for", event.call_id), labelled("by", event.adapter)]))
            yield labelled("before:", event.before)
            yield labelled("after:", event.after)
        case CitationCheck():
            yield f"{cut(event.citation)}: {event.outcome}"
            yield labelled("draft", event.draft)
            yield labelled("source", event.source)
            yield labelled("replaces", event.replaces)
            yield labelled("error:", event.error)
        case DraftDecision():
            yield f"{cut(event.draft)} {event.decision}{' after a patch' if event.patched else ''}"
            yield labelled("cause:", event.cause)
            yield labelled("cites", "; ".join(event.citations) if event.citations else None)
        case RoutingConfig():
            yield from _routing_facts(event)
        case RunFailure():
            yield cut(event.error)
            yield labelled("raised by", event.call_id)
        case ConversationLabels():
            yield cut(event.labels)
        case CheckResult():
            yield f"{cut(event.name)} on {cut(event.subject)}: {event.verdict} ({cut(event.reason)})"
            yield cut(event.detail)


def _routing_facts(event: RoutingConfig) -> Iterator[str]:
    chains = "; ".join(f"{source} to {' or '.join(targets)}" for source, targets in event.fallbacks.items())
    yield f"falls back from {cut(chains)}" if chains else "no fallbacks"
    key = labelled("key", event.key) or "the key"
    if event.allowed_models is None:
        yield f"what {key} may use is unknown"
    else:
        yield f"{key} may use {cut(', '.join(event.allowed_models)) or 'every model'}"
