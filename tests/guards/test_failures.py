import anthropic
import httpx2
import openai
import pytest
from langchain_core.exceptions import ContextOverflowError

from toolwitness.guards import classify_failure

REQUEST = httpx2.Request("POST", "http://127.0.0.1/")


def raised(sdk, status, message, kind="error"):
    body = {"error": {"type": kind, "message": message}}
    return sdk.APIStatusError(message, response=httpx2.Response(status, request=REQUEST), body=body)


def wrapped(cause):
    error = RuntimeError("the model failed")
    error.__cause__ = cause
    return error


@pytest.mark.parametrize(
    ("error", "chunks", "reason", "retry"),
    [
        (400, 0, "refused_other", "never"),
        (400, 3, "refused_other", "never"),
        (429, 0, "provider_unavailable", "same"),
        (503, 2, "stream_interrupted", "restart"),
        (raised(anthropic, 400, "prompt is too long: 9 tokens > 8 maximum"), 0, "context_overflow", "never"),
        (raised(anthropic, 200, "Overloaded", "overloaded_error"), 4, "stream_interrupted", "restart"),
        (wrapped(raised(openai, 400, "Try again later")), 0, "refused_other", "never"),
        (openai.APITimeoutError(REQUEST), 0, "provider_unavailable", "same"),
        (ContextOverflowError("no"), 0, "context_overflow", "never"),
        (KeyboardInterrupt(), 0, "unknown_error", "never"),
    ],
)
def test_a_failure_is_retried_only_where_that_can_help(error, chunks, reason, retry):
    failure = classify_failure(error, chunks=chunks, last_good=["good"])
    assert (failure.reason, failure.retry) == (reason, retry)
    assert failure.history == (["good"] if reason == "context_overflow" else None)
