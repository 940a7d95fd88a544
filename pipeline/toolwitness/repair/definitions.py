"""Mending the list of tools."""

from toolwitness.dialects.tools import tool_definitions
from toolwitness.events.values import canonical
from toolwitness.repair.draft import Draft


def drop_repeated_tools(draft: Draft) -> None:
    """Only an exact repeat goes. Of two tools that differ, nothing says which was meant."""
    if not any("duplicate_tool" in violation.reasons for violation in draft.violations):
        return
    seen = set()
    for tool in tool_definitions(draft.document):
        if (text := canonical(tool.fields)) in seen and tool.name:
            draft.plan.remove(tool.path)
            draft.note("drop_repeat", tool.path, "The same definition of this tool stands earlier in the list.")
        seen.add(text)
