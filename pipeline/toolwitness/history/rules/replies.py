"""What a reply gets wrong about the tools that its own request offered."""

from typing import Any

from toolwitness.dialects.fields import decoded, mapping
from toolwitness.dialects.shape import Block, Call, Part
from toolwitness.dialects.tools import ADDING_TOOLS, call_markup, offered_tools
from toolwitness.events.values import excerpt
from toolwitness.history.reading.arguments import argument_fault
from toolwitness.history.reading.exchange import Exchange
from toolwitness.history.schemas.misfits import Misfit, not_checked, schema_misfits

_NAMES_LISTED = 12


def misfits(exchange: Exchange) -> dict[object, Misfit]:
    """For each of the reply's calls that names an unknown tool or is not known to fit its schema, by its path."""
    calls = [part for part in _reply(exchange) if isinstance(part, Call) and not part.server and part.tool]
    if not calls or (tools := offered_tools(mapping(exchange.body))) is None:
        return {}
    found: dict[object, Misfit] = {}
    offered = list(tools.schemas)
    whole: dict[object, tuple[str, dict[str, Any]]] = {}
    for call in calls:
        name = f"{call.namespace}.{call.tool}" if call.namespace else call.tool or ""
        if name not in tools.schemas:
            if tools.is_complete and not call.namespace:
                found[call.path] = _unknown_tool(name, offered)
        elif isinstance(arguments := _arguments(call), dict):
            whole[call.path] = name, arguments
    outcomes = schema_misfits(list(whole.values()), tools.schemas)
    found |= {path: misfit for path, misfit in zip(whole, outcomes, strict=True) if misfit}
    if found and _history_adds_tools(exchange):
        return dict.fromkeys(found.keys() & whole, not_checked("the history may have defined the tool anew"))
    return found


def _unknown_tool(name: str, offered: list[str]) -> Misfit:
    names = excerpt(", ".join(offered[:_NAMES_LISTED]), 400)
    more = f" and {len(offered) - _NAMES_LISTED:,} more" * (len(offered) > _NAMES_LISTED)
    return Misfit("unknown_tool", f"names the tool {excerpt(name, 100)!r}, but its request offered {names}{more}")


def _arguments(call: Call) -> Any:
    """None unless they are whole, and are meant to be JSON."""
    if call.free_text or call.cut_off or call.withdrawn or argument_fault(call):
        return None
    given = call.arguments
    return decoded(given) if isinstance(given, str) and given.strip() else given or {}


def call_as_text(exchange: Exchange) -> str | None:
    """The markup, if the reply writes a call as text, makes no real one, and could have."""
    parts = _reply(exchange)
    if not parts or not all(isinstance(part, Block) for part in parts):
        return None
    text = "\n".join(part.text for part in parts if isinstance(part, Block) and part.kind == "text")
    if "<" not in text and "[" not in text and "to=" not in text:
        return None
    tools = offered_tools(mapping(exchange.body))
    return call_markup(text, tools) if tools and tools.are_allowed else None


def _reply(exchange: Exchange) -> list[Part]:
    return [part for turn in exchange.answer.turns for part in turn.parts] if exchange.answer else []


def _history_adds_tools(exchange: Exchange) -> bool:
    history = exchange.history
    if history is None:
        return False
    for message in map(mapping, history.messages):
        content = message.get("content")
        for item in map(mapping, [message, *(content if isinstance(content, list) else ())]):
            if item.get("tools") or item.get("added_tools") or ADDING_TOOLS.search(str(item.get("type"))):
                return True
    return False
