"""Whether a failed model call is worth another try."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from toolwitness.dialects.answers import read_answer
from toolwitness.dialects.fields import mapping
from toolwitness.events.models import ModelCall
from toolwitness.findings.catalogue import CHECKS

Retry = Literal["never", "same", "restart"]

_RETRY: dict[str, Retry] = {"provider_unavailable": "same", "unknown_error": "same", "stream_interrupted": "restart"}
_MOST_CAUSES = 8


@dataclass(frozen=True, slots=True)
class Failure:
    reason: str
    retry: Retry
    status: int | None
    message: str
    action: str
    history: Any = None  # after an overflow, the last one that worked


def classify_failure(
    error_or_status: BaseException | int | str, *, response: Any = None, chunks: int = 0, last_good: Any = None
) -> Failure:
    """Say why a model call failed, and whether to retry it.

    `response` is the body that came with a status, and `chunks` is how many were delivered before the failure.
    """
    causes = list(_causes(error_or_status))
    status, error = None, None
    if isinstance(error_or_status, int):
        status = int(error_or_status)
    elif causes:
        # A framework wraps the SDK's exception, which is the one that knows the status.
        source = next((cause for cause in causes if _status_of(cause)), causes[0])
        status, error = _status_of(source), _body_of(source) or f"{type(source).__name__}: {source}"
    elif isinstance(error_or_status, str):
        error = error_or_status or "no answer"
    else:
        raise TypeError(f"Give an exception, its text or an HTTP status, not a {type(error_or_status).__name__}.")
    if isinstance(response, bytes):
        response = response.decode(errors="replace")
    answer = read_answer(
        ModelCall.model_construct(status=status, response=response, error=error, chunks=chunks or None)
    )
    assert answer is not None
    reason: str = answer.outcome
    if any(kind.__name__ == "ContextOverflowError" for cause in causes for kind in type(cause).__mro__):
        reason = "context_overflow"  # LangChain has already classified the provider's message
    listed = CHECKS["response"].reasons[reason]
    cancelled = bool(causes) and not isinstance(causes[0], Exception)
    return Failure(
        reason,
        "never" if cancelled else _RETRY.get(reason, "never"),
        status,
        answer.error or listed.explanation,
        listed.action,
        last_good if reason == "context_overflow" else None,
    )


def _causes(error: object) -> Iterator[BaseException]:
    for _ in range(_MOST_CAUSES):
        if not isinstance(error, BaseException):
            return
        yield error
        error = error.__cause__


def _status_of(error: BaseException) -> int | None:
    response = getattr(error, "response", None)
    stated = (
        *(getattr(error, name, None) for name in ("status_code", "status", "code")),
        getattr(response, "status_code", None),
        mapping(mapping(response).get("ResponseMetadata")).get("HTTPStatusCode"),  # botocore
    )
    return next((int(each) for each in stated if isinstance(each, int) and 200 <= each < 600), None)


def _body_of(error: BaseException) -> Any:
    response = getattr(error, "response", None)
    for body in (getattr(error, "body", None), getattr(error, "details", None), response):
        if body and isinstance(body, dict | str):
            return body
    with suppress(Exception):  # there is no response, or it is a stream that was not read
        if response is not None and response.status_code >= 400:
            return response.text
    return None
