"""The fields of a request around its history: where that history is, and which settings bear on it."""

from collections.abc import Sequence
from typing import Any

from toolwitness.dialects.base import Dialect
from toolwitness.dialects.fields import Json, mapping, objects, sequence
from toolwitness.dialects.registry import DEFAULT, DIALECTS

# The fields that can hold a history, in alphabetical order, each with the first dialect that uses it.
HISTORY_KEYS: dict[str, Dialect] = dict(
    sorted({each.history_key: each for each in reversed(DIALECTS.values())}.items())
)
SHARED_KEY = DEFAULT.history_key  # many dialects use this key, so it does not identify one
ON_SERVER = DIALECTS["openai-responses"]  # assumed for a request that only refers to a stored history

_WITH_SERVER_STATE = [dialect for dialect in DIALECTS.values() if dialect.server_state_keys]
# What embeddings, completions, images, speech and reranking take in place of a history.
_OTHER_INPUTS = ("input", "inputs", "inputText", "prompt", "texts", "documents", "content", "instances", "requests")
_OTHER_MODELS = ("embed", "moderation", "tts", "rerank")
_PROMPT_KEYS = ("system", "instructions", "systemInstruction", "system_instruction")
_REDACTED = "redacted-by-litellm"


def history_key(request: Json) -> str | None:
    return next((key for key in (SHARED_KEY, *HISTORY_KEYS) if request.get(key) is not None), None)


def system_prompt(request: Json) -> Any:
    """The prompt that stands beside the history, as text or as blocks."""
    prompt = next(filter(None, map(request.get, _PROMPT_KEYS)), None)
    return prompt.get("parts") if isinstance(prompt, dict) else prompt


def other_inputs(request: Json) -> list[Any]:
    """What a request with no history gives its model."""
    return [request[key] for key in _OTHER_INPUTS if key in request]


def continues_on_server(request: Json) -> bool:
    """Whether the provider holds the earlier part of this request's history."""
    return any(dialect.continues_on_server(request) for dialect in _WITH_SERVER_STATE)


def uses_stored_prompt(request: Json) -> bool:
    return isinstance(request.get("prompt"), dict)


def is_redacted(message: Any) -> bool:
    """Whether a gateway's logger has replaced this message, or bare prompt, by its placeholder."""
    return _REDACTED in (message, mapping(message).get("content"))


def is_chat(request: Json, url: str | None, model: str | None) -> bool:
    """Whether a request of no known dialect is of a kind that has a history. Embeddings and the like have none."""
    if "messages" in request or "contents" in request or request.keys().isdisjoint(_OTHER_INPUTS):
        return True
    if any(mark in f"{url} {model}".lower() for mark in (*_OTHER_MODELS, "/audio/")):
        return False
    given = request.get("input")
    has_items = isinstance(given, Sequence) and any(isinstance(item, dict) for item in given)
    return isinstance(given, str) or has_items or uses_stored_prompt(request)


def asks_for_clearing(request: Json) -> bool:
    """Whether the request asks the provider to clear or compact old parts of the history."""
    management = request.get("context_management")
    return bool(management.get("edits") if isinstance(management, dict) else management)


def auto_truncation(request: Json) -> str | None:
    """The setting, if any, that lets the provider drop input without saying so."""
    if request.get("truncation") == "auto":
        return 'truncation: "auto"'
    if "middle-out" in sequence(request.get("transforms")):
        return 'transforms: ["middle-out"]'
    for _, plugin in objects(request.get("plugins")):
        if plugin.get("id") == "context-compression" and plugin.get("enabled") is not False:
            return "plugins: context-compression"
    return "truncate_prompt_tokens" if request.get("truncate_prompt_tokens") else None
