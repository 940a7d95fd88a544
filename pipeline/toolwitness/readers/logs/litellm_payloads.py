"""LiteLLM's StandardLoggingPayload: one call through the gateway, as its logger left it."""

import re
from contextlib import suppress
from typing import Any

from toolwitness.dialects.fields import Json, compact, decoded, identifier, mapping, objects, word
from toolwitness.readers.logs.filing import NO_REQUEST
from toolwitness.readers.validation import as_name

_OWN_KEYS = ("litellm_call_id", "model_group", "custom_llm_provider", "model_parameters", "error_information")
_WITHOUT_HISTORY = re.compile(r"embedding|image|speech|transcription|moderation|rerank|text_completion|batch|file|mcp")
_PARAMETERS = ("previous_response_id", "conversation", "truncation", "transforms", "truncate_prompt_tokens")
_SENT_AS_LOGGED = ("openai", "azure")
_DAMAGE = re.compile(r'litellm_truncated skipped \d|truncated by litellm|"redacted-by-litellm"')
_SECRET = re.compile(
    r"\b(?:sk-|gsk_|xai-|AIza|AKIA|ASIA|eyJ)[\w.*-]{8,}"
    r"|(?P<label>(?i:\bbearer |[?&](?:key|token|sig)=|(?:api[ _-]?key|secret|password)(?: provided)?[\\\"']* ?[:=] ?"
    r"[\\\"']*))[^\s\\\"'&,]+"
    r"|(?<=://)[^\s/@:]{1,200}:[^\s/@]{1,200}(?=@)"
)


def is_payload(value: Json) -> bool:
    return "call_type" in value and "startTime" in value and not value.keys().isdisjoint(_OWN_KEYS)


def payload_fields(payload: Json) -> Json:
    """Return the fields of the `model.call`.

    Its id is left to be derived from the content, since a retry reuses the call's.
    """
    names = (as_name(payload.get(key)) for key in ("session_id", "trace_id", "litellm_call_id", "id"))
    fields = {
        "type": "model.call",
        "conversation": next(filter(None, names), None),
        "time": payload.get("startTime"),
        "gateway": "litellm",
        "model": identifier(payload.get("model")) or identifier(payload.get("model_group")),
    }
    fields |= _request(payload) | _answer(payload)
    return {name: value for name, value in fields.items() if value is not None}


def _request(payload: Json) -> Json:
    kind = word(payload.get("call_type"))
    if _WITHOUT_HISTORY.search(kind):
        return {"request": NO_REQUEST}
    parameters = mapping(payload.get("model_parameters"))
    request = {name: parameters[name] for name in _PARAMETERS if parameters.get(name)}
    messages = decoded(payload.get("messages"))
    if isinstance(messages, dict):
        messages = messages.get("messages")
    if not isinstance(messages, list) or not messages:
        return {"request": {"messages": None}}
    if partial := _is_damaged(messages):
        messages = [_without_cut_results(message) for message in messages]
    if "responses" in kind:
        # The payload need not say that the call went on from a stored response.
        partial = partial or (_has_stray_output(messages) and "previous_response_id" not in request)
    return {"request": request | {"input" if "responses" in kind else "messages": messages}, "partial": partial}


def _is_damaged(value: Any) -> bool:
    return _DAMAGE.search(compact(value) or "") is not None


def _without_cut_results(part: Any) -> Any:
    """Replace each result that a logger truncated, since it would pass for a small one. A blank keeps the positions."""
    if not isinstance(part, dict):
        return part
    if part.get("role") in ("tool", "function") or word(part.get("type")).endswith(("tool_result", "_call_output")):
        blank = {"role": "user", "content": ""} if part.get("type") != "tool_result" else {"type": "text", "text": ""}
        return blank if _is_damaged(part) else part
    if isinstance(part.get("content"), list):
        return part | {"content": [_without_cut_results(block) for block in part["content"]]}
    return part


def _has_stray_output(items: list[Any]) -> bool:
    halves = [(word(item.get("type")), word(item.get("call_id"))) for _, item in objects(items)]
    calls = {call for kind, call in halves if kind.endswith("_call")}
    return any(kind.endswith("_call_output") and call not in calls for kind, call in halves)


def _answer(payload: Json) -> Json:
    provider = identifier(payload.get("custom_llm_provider"))
    error = mapping(payload.get("error_information"))
    text = word(error.get("error_message")) or word(payload.get("error_str"))
    status = word(payload.get("status")).lower()
    if status == "success" or not (status == "failure" or text):
        response = decoded(payload.get("response"))
        if isinstance(response, dict) and payload.get("response_cost"):  # it gives 0 where it knows no price
            response = response | {"usage": mapping(response.get("usage")) | {"cost": payload["response_cost"]}}
        return {"status": 200, "provider": provider, "response": response if isinstance(response, dict) else None}
    code = None
    with suppress(ValueError):
        code = int(identifier(error.get("error_code")) or "")
    return {
        "status": code if code and 400 <= code < 600 else None,
        # LiteLLM rewrites the messages for other providers, whose rules therefore say nothing of those logged.
        "provider": provider if provider in _SENT_AS_LOGGED else None,
        "error": {"type": word(error.get("error_class")), "message": _without_secrets(text) or "The call failed."},
    }


def _without_secrets(text: str) -> str:
    """Remove credentials from an error. It may quote the key that was refused, and findings quote the error."""
    return _SECRET.sub(lambda found: f"{found['label'] or ''}[removed]", text)
