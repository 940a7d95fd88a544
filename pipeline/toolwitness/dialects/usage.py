"""How many tokens a reply had, in any provider's spelling."""

from collections.abc import Sequence
from typing import Any

from toolwitness.dialects.fields import mapping, token_sum

_HOLDERS = ("usage", "usageMetadata", "usage_metadata")
# Gemini counts thoughts apart. The other providers include them.
_OUTPUT = (
    *("output_tokens", "completion_tokens", "outputTokens", "total_output_tokens", "total_thought_tokens"),
    *("candidatesTokenCount", "candidates_token_count", "thoughtsTokenCount", "thoughts_token_count"),
)
_LAST_CHUNKS = 3  # a stream reports its usage at its end


def output_tokens(bodies: Sequence[Any]) -> int | None:
    """Given a whole response, or the chunks of a stream."""
    for body in map(mapping, reversed(bodies[-_LAST_CHUNKS:])):
        for holder in (body, mapping(body.get("response")), mapping(body.get("metadata"))):
            for key in _HOLDERS:
                if key in holder and (count := token_sum(holder[key], *_OUTPUT)):
                    return count
    return None
