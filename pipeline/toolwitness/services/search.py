"""Finding conversations."""

from toolwitness.services.caller import Caller
from toolwitness.store.reads.filters import FindingFilter
from toolwitness.store.reads.search import Hit, list_conversations, search, unsearched_notice


def find_conversations(
    caller: Caller, text: str, wanted: FindingFilter, limit: int, offset: int = 0
) -> tuple[list[Hit], str | None]:
    """With no text, the latest ones. Also a notice, if some of the store cannot be searched."""
    if text:
        return search(caller.database, text, wanted, limit, offset), unsearched_notice(caller.database)
    return list_conversations(caller.database, wanted, limit, offset), None
