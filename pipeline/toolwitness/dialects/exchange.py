"""A model call or a snapshot, read into the one shape."""

from collections.abc import Callable
from typing import Any

from toolwitness.dialects import anthropic, bedrock, gemini, langchain, openai_chat, openai_responses, otel
from toolwitness.dialects.answers import read_answer
from toolwitness.dialects.carried import adopt_foreign_tools
from toolwitness.dialects.fields import Json, decoded, identifier, mapping, objects, sequence
from toolwitness.dialects.inference import history_dialect, is_wrapped, read_url, request_dialect
from toolwitness.dialects.providers import infer_provider
from toolwitness.dialects.shape import Block, Exchange, History, Path, Turn
from toolwitness.events.models import DialectName, ModelCall

_READERS: dict[DialectName, Callable[[list[Any], Path], list[Turn]]] = {
    "anthropic": anthropic.read_turns,
    "openai-chat": openai_chat.read_turns,
    "openai-responses": openai_responses.read_turns,
    "gemini": gemini.read_turns,
    "bedrock": bedrock.read_turns,
    "langchain": langchain.read_turns,
    "otel": otel.read_turns,
}
_HISTORY_KEYS: dict[str, DialectName | None] = {"messages": None, "contents": "gemini", "input": "openai-responses"}
_SERVER_STATE = ("previous_response_id", "conversation", "cachedContent", "cached_content")
# What embeddings, completions, images, speech and reranking take in place of a history.
_OTHER_INPUTS = ("input", "inputs", "inputText", "prompt", "texts", "documents", "content", "instances", "requests")
_OTHER_MODELS = ("embed", "moderation", "tts", "rerank")
_REDACTED = "redacted-by-litellm"


def read_exchange(event: ModelCall) -> Exchange:
    body = decoded(event.request)
    request = {"messages": body} if isinstance(body, list) else mapping(body)
    address = read_url(event.url)
    model = event.model or identifier(request.get("model")) or identifier(request.get("modelId")) or address.model
    exchange = Exchange(None, sent=True, dialect=event.dialect or address.dialect, model=model)
    exchange.chat = _is_chat(request, exchange.dialect, event.url, model)
    if exchange.chat and (history := _history(request, event.dialect, address.dialect, model)):
        exchange.history, exchange.dialect = history, history.dialect
        if event.partial:
            history.mark_gaps()
    exchange.provider = infer_provider(event.provider, address.host, event.gateway, model, exchange.dialect)
    exchange.auto_truncation = _auto_truncation(request)
    exchange.answer = read_answer(event)
    return exchange


def read_snapshot(messages: list[Any], dialect: DialectName | None = None, *, partial: bool = False) -> Exchange:
    dialect = dialect or history_dialect(messages)
    history = _read(messages, "messages", dialect)
    if partial:
        history.mark_gaps()
    for turn in history.turns:
        adopt_foreign_tools(turn)
    return Exchange(history, sent=False, dialect=dialect)


def _is_chat(request: Json, dialect: DialectName | None, url: str | None, model: str | None) -> bool:
    if dialect or "messages" in request or "contents" in request or request.keys().isdisjoint(_OTHER_INPUTS):
        return True
    if any(mark in f"{url} {model}".lower() for mark in (*_OTHER_MODELS, "/audio/")):
        return False
    given = request.get("input")
    return isinstance(given, str) or bool(objects(given)) or isinstance(request.get("prompt"), dict)


def _history(
    request: Json, stated: DialectName | None, by_url: DialectName | None, model: str | None
) -> History | None:
    key = next((key for key in _HISTORY_KEYS if request.get(key) is not None), None)
    on_server = any(request.get(key) for key in _SERVER_STATE)
    if key is None:
        stored = on_server or isinstance(request.get("prompt"), dict)
        return History(stated or by_url or "openai-responses", [], partial=True) if stored else None
    dialect = stated or _HISTORY_KEYS[key]
    messages = decoded(request[key]) if key == "messages" else request[key]
    if key != "messages" and isinstance(messages, str) and messages != _REDACTED:
        turn = Turn((key,), "user", [Block((key,), "text", "text", messages)])
        return History(dialect or "openai-responses", [turn], on_server)
    if key == "contents" and isinstance(messages, dict):
        messages = [messages]
    if not isinstance(messages, list) or (messages and mapping(messages[0]).get("content") == _REDACTED):
        return None
    dialect = dialect or (None if is_wrapped(messages) else by_url) or request_dialect(request, messages, model)
    history = _read(messages, key, dialect)
    history.partial = history.partial or on_server
    return history


def _read(messages: list[Any], key: str, dialect: DialectName) -> History:
    partial = dialect == "openai-responses" and openai_responses.refers_to_server(messages)
    return History(dialect, _READERS[dialect](messages, (key,)), partial)


def _auto_truncation(request: Json) -> str | None:
    if request.get("truncation") == "auto":
        return 'truncation: "auto"'
    if "middle-out" in sequence(request.get("transforms")):
        return 'transforms: ["middle-out"]'
    for _, plugin in objects(request.get("plugins")):
        if plugin.get("id") == "context-compression" and plugin.get("enabled") is not False:
            return "plugins: context-compression"
    return "truncate_prompt_tokens" if request.get("truncate_prompt_tokens") else None
