"""What came back from a model call: its reply, and whether and how it failed."""

from typing import Any

from toolwitness.dialects.detection import reply_dialect
from toolwitness.dialects.fields import Json, decoded, mapping, objects, token_sum, word
from toolwitness.dialects.formats import anthropic, openai_chat
from toolwitness.dialects.providers.refusals import (
    ENDED_IN_ERROR,
    classify,
    error_in,
    is_refusal,
    read_failure,
    template_fault,
)
from toolwitness.dialects.shape import Answer, Call, Reply
from toolwitness.dialects.stops import mark_cut_off
from toolwitness.dialects.streams import Stream, read_stream
from toolwitness.dialects.usage import read_usage
from toolwitness.events.models import ModelCall


def read_answer(event: ModelCall) -> Answer | None:
    status = event.status
    if status is None and event.response is None and not event.error:
        return None
    response = decoded(event.response)
    if status and not 200 <= status < 300:
        stream = read_stream(response) if isinstance(response, str) else None
        said = (stream.chunks if stream else None) or response or event.error
        return _failed(Answer("provider_unavailable", status, chunks=event.chunks), said or "")

    chunks = event.chunks
    if stream := read_stream(response):
        reply, error, chunks = _from_stream(event, stream)
    else:
        reply, error = _from_body(event, mapping(response))
    if isinstance(response, str) and response[:100].lstrip().lower().startswith(("<!doctype html", "<html")):
        return Answer("unknown_error", status, "The answer is a web page, and no model's reply.")
    if reply.stop == "MISSING_THOUGHT_SIGNATURE":
        error = {"code": 400, "message": reply.stop}

    mark_cut_off(reply.turns, reply.stop)
    answer = Answer("completed", status, None, reply.input_tokens, chunks, reply.turns, reply.stop)
    answer.usage = read_usage(stream.chunks if stream else [response], reply.input_tokens)
    _note_routing(answer, stream.chunks if stream else [mapping(response)])
    if error and (stream or error != ENDED_IN_ERROR):
        return _failed(answer, error, is_clients=error is event.error)
    if status == 0 and response is None:
        answer.outcome = "provider_unavailable"
    return answer


def _note_routing(answer: Answer, bodies: list[Json]) -> None:
    """Only Chat Completions hides what a router or a search did behind the same request."""
    for body in bodies:
        for _, choice in objects(body.get("choices")):
            answer.served_by = answer.served_by or f"{word(body.get('model'))[:200]} {word(body.get('provider'))[:200]}"
            message = mapping(choice.get("message") or choice.get("delta"))
            answer.has_sources |= bool(message.get("annotations") or body.get("citations"))


def _whole(body: Json) -> Reply:
    if dialect := reply_dialect(body):
        return dialect.read_reply(body)
    if body.get("role") == "assistant":
        return openai_chat.DIALECT.read_reply({"choices": [{"message": body}]})
    usage = body.get("usage")
    tokens = anthropic.DIALECT.read_reply({"usage": usage}).input_tokens or token_sum(usage, "prompt_tokens")
    return Reply([], tokens)


def _streamed(stream: Stream, *, failed: bool) -> Reply:
    dialect = next(filter(None, map(reply_dialect, stream.chunks)), None)
    if dialect and (reply := dialect.read_stream(stream, failed=failed)):
        return reply
    # A list that holds one whole response, or chunks in a format that is not known here.
    return _whole(stream.chunks[0]) if len(stream.chunks) == 1 else Reply([])


def _failed(answer: Answer, error: Any, *, is_clients: bool = False) -> Answer:
    """A number in the HTTP client's own words does not outrank the status that was recorded."""
    failure = read_failure(error, trusts_numbers=not (is_clients and answer.status))
    answer.error = failure.message or None
    answer.outcome = "stream_interrupted" if answer.chunks else "provider_unavailable"
    status = answer.status if answer.status and not 200 <= answer.status < 300 else failure.status
    if status is None:
        # With no status, only the text can tell a refusal from a broken connection, so require a specific match.
        kind = classify(failure.said, None)
        if kind != "refused_other" and not (kind == "refused_content" and answer.chunks):
            answer.outcome = kind
        elif not (answer.chunks or answer.status == 0):
            answer.outcome = "unknown_error"
    elif is_refusal(status) or template_fault(failure.said):  # llama.cpp answers 500 when a template raises
        answer.outcome = classify(failure.said, status)
    return answer


def _from_stream(event: ModelCall, stream: Stream) -> tuple[Reply, Any, int]:
    """With its error, and how many chunks came before that."""
    errors = [error for chunk in stream.chunks if (error := error_in(chunk))]
    error = errors[0] if errors else event.error
    reply = _streamed(stream, failed=bool(error))
    error = error or (None if reply.ended else "The stream ended without a finish signal.")
    return reply, error, len(stream.chunks) - len(errors) if event.chunks is None else event.chunks


def _from_body(event: ModelCall, body: Json) -> tuple[Reply, Any]:
    reply, error = _whole(body), error_in(body) or event.error
    if error and reply.stop in (None, "error"):
        # The client assembled this reply before it failed. Any of its calls may be unfinished, so drop them all.
        for turn in reply.turns:
            turn.parts = [part for part in turn.parts if not isinstance(part, Call)]
    return reply, error
