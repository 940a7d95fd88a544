"""How many tokens a model call used, in any provider's spelling."""

from collections.abc import Iterator, Sequence
from typing import Any

from toolwitness.dialects.fields import Json, mapping, token_sum
from toolwitness.dialects.shape import Usage

_HOLDERS = ("usage", "usageMetadata", "usage_metadata")
_WRAPPERS = ("response", "metadata", "message", "interaction", "x_groq", "kwargs", "data")
_INPUT = ("input_tokens", "prompt_tokens", "inputTokens", "promptTokens", "request_tokens", "total_input_tokens")
# Some gateways give one count under two names, so the first counts.
_OUTPUT = (
    *("output_tokens", "completion_tokens", "outputTokens", "completionTokens", "response_tokens"),
    *("total_output_tokens", "candidatesTokenCount", "candidates_token_count"),
)
# Gemini counts thoughts apart. The other providers include them.
_THOUGHTS = ("total_thought_tokens", "thoughtsTokenCount", "thoughts_token_count")
_CACHED = (
    *("cache_read_input_tokens", "cached_tokens", "cacheReadInputTokens", "cachedContentTokenCount"),
    *("cached_content_token_count", "total_cached_tokens", "cache_read_tokens", "cache_read", "cachedInputTokens"),
    *("cacheReadTokens", "prompt_cache_hit_tokens"),
)
_WRITTEN = ("cache_creation_input_tokens", "cacheWriteInputTokens", "cache_write_tokens", "cache_creation")
_DETAILS = ("prompt_tokens_details", "input_tokens_details", "input_token_details", "inputTokenDetails")
# Gemini counts what its built-in tools fed the model apart from the prompt.
_TOOL_INPUT = ("toolUsePromptTokenCount", "tool_use_prompt_token_count", "total_tool_use_tokens")
_MOST_DOLLARS = 10**6
_LAST_CHUNKS = 3  # a stream reports its usage at its end, and Anthropic's also in its first chunk


def read_usage(bodies: Sequence[Any], input_tokens: int | None) -> Usage:
    """Given a whole response or the chunks of a stream, and the input tokens if the reply's dialect has read them."""
    usage, of_tools = Usage(input_tokens), 0
    for counts in _counts_in(bodies[: -_LAST_CHUNKS - 1 : -1]):
        usage, of_tools = usage.filled_from(_read(counts)), of_tools or _first(counts, _TOOL_INPUT) or 0
    if of_tools:
        usage = usage._replace(input=(usage.input or 0) + of_tools)
    if len(bodies) > _LAST_CHUNKS:
        for counts in _counts_in(bodies[:1]):  # its output count is only that of the first chunk
            usage = usage.filled_from(_read(counts)._replace(input=None, output=None))
    return usage


def _counts_in(bodies: Sequence[Any]) -> Iterator[Json]:
    for body in map(mapping, bodies):
        for holder in (body, *[mapping(body[key]) for key in _WRAPPERS if key in body]):
            yield from [mapping(holder[key]) for key in _HOLDERS if key in holder]


def _read(counts: Json) -> Usage:
    cached = _first(counts, _CACHED)
    for key in _DETAILS:
        if not cached and key in counts and (detail := _first(mapping(counts[key]), _CACHED)) is not None:
            cached = detail
    given = _first(counts, _INPUT)
    if given and cached and given < cached:  # evidently it leaves the cached ones out
        given += cached
    output = (_first(counts, _OUTPUT) or 0) + (token_sum(counts, *_THOUGHTS) or 0)
    written = max(_first(mapping(each), _WRITTEN) or 0 for each in (counts, *filter(None, map(counts.get, _DETAILS))))
    is_kept_long = bool(token_sum(counts.get("cache_creation"), "ephemeral_1h_input_tokens"))
    # Servers that do not count report 0, so only for the cache is that a count.
    cached = cached if cached or given or output else None
    return Usage(
        given or None,
        cached,
        output or None,
        written or None,
        is_kept_long,
        _cost(counts) if "cost" in counts else None,
    )


def _cost(counts: Json) -> float | None:
    """With the user's own key, OpenRouter's `cost` is only its fee."""
    parts: list[Any] = [mapping(counts["cost"]).get("total_cost", counts["cost"])]
    if counts.get("is_byok"):
        parts.append(mapping(counts.get("cost_details")).get("upstream_inference_cost"))
    is_stated = all(type(each) in (int, float) and 0 <= each < _MOST_DOLLARS for each in parts)
    return float(sum(parts)) if is_stated else None


def _first(counts: Json, keys: Sequence[str]) -> int | None:
    """The first count above 0 under these keys, or else 0 if one says so."""
    found = None
    for key in keys:
        if key in counts and type(count := counts[key]) is int and 0 <= count < 2**50 and (found := count):
            break
    return found
