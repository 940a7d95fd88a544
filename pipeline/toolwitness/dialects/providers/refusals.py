"""Reading and classifying providers' errors. Gateways rewrite an error's type, so the message's text decides."""

import re
from typing import Any, NamedTuple

from toolwitness.dialects.fields import Json, compact, decoded, mapping, sequence, word
from toolwitness.dialects.providers.rules import PLAIN_ID, IdForm, at_most
from toolwitness.dialects.providers.wordings import BLOCK_TYPE, ID_FORM, KINDS, TEMPLATE_FAULTS
from toolwitness.dialects.shape import RefusalKind

_INNER_MESSAGE = re.compile(r"'message': ?'")  # an SDK's error holds the provider's whole body
_PARTICULAR = re.compile(
    r"(?<=[:=(] )'(?![\w.\[\]-]{1,40}')[^']{0,300}'|https?://\S+|(?<![\w-])(?:[\w-]{24,}|[\w-]*\d[\w-]*)"
)
ENDED_IN_ERROR = "finish_reason: error"
_WORDS_COMPARED = 14
_LONGEST_TEXT = 4000  # an error may echo the whole request

# What an error's type or code says of its status, for errors that arrive without one.
_IMPLIED_STATUS = (
    (429, r"rate.?limit|throttl|resource.?exhausted|too many requests"),
    (503, r"overloaded|unavailable|time[d ]*out|server.?error|internal.?(?:server|error)|connection.?(?:error|reset)"),
    (503, r"\b(?:dis)?connect|econn|enotfound|network|fetch failed|socket|broken pipe|name resolution|bad gateway"),
    (503, r"\beof\b|(?:read|write|protocol|transport|ssl)error"),
    (403, r"permission.?(?:error|denied)|access.?denied"),
    (401, r"authentication.?error|unauthenticated|invalid.?api.?key"),
    (404, r"not.?found.?error|model_not_found"),
    (400, r"invalid.?(?:request|argument|prompt)|bad.?request|validation.?exception|tool_use_failed"),
)


class ProviderError(NamedTuple):
    """An error from a response body, a stream or an exception, in one form."""

    message: str  # the provider's own words
    said: str  # the message with the error's type and code, normalised for matching
    status: int | None  # the HTTP status that the error states or implies


def error_in(body: Json) -> Any:
    """The error that a response or a chunk reports, if any."""
    if error := body.get("error") or mapping(body.get("response")).get("error"):
        return error
    if body.get("type") in ("error", "response.failed") or body.get("object") == "error":
        return body
    if body.get("status") == "failed":
        return "the response failed"
    if len(body) == 1 and (name := next(iter(body))).endswith("Exception"):
        return {**mapping(body[name]), "type": name}
    choice = mapping(next(iter(sequence(body.get("choices"))), None))
    return choice.get("error") or (ENDED_IN_ERROR if choice.get("finish_reason") == "error" else None)


def read_failure(error: Any, *, trusts_numbers: bool = True) -> ProviderError:
    error = decoded(error)
    if isinstance(error, list) and error:
        error = error[0]
    outer = mapping(error)
    inner = outer.get("error") or outer.get("Error")
    fields = {**outer, **mapping(inner)}
    stated = (word(inner), *(fields.get(key) for key in ("message", "Message", "detail")))
    message = (compact(next(filter(None, stated), error)) or "")[:_LONGEST_TEXT]
    # OpenRouter passes the provider's own error on beside a generic one.
    if upstream := mapping(fields.get("metadata")).get("raw"):
        message = f"{message}: {compact(upstream)}"[:_LONGEST_TEXT]
    codes = (fields.get(key) for key in ("status_code", "code", "status", "type", "__type", "Code", "param"))
    labels = [str(code)[:100] for code in codes if isinstance(code, str | int)]
    said = normalised(f"{' '.join(labels)} {message}")
    return ProviderError(message, said, _status(labels, said if trusts_numbers else re.sub(r"\d", "", said)))


def normalised(text: str) -> str:
    # A gateway's text may go on to its fallback's error, but the first is the cause.
    primary = re.split("also failed:|error doing the fallback", text.lower(), maxsplit=1)[0]
    return " ".join(primary.replace("\\n", " ").replace("\\", "").replace("`", "").replace('"', "'").split())


def wording_of(error: str) -> str:
    """How the error begins, without the numbers, ids and quoted texts that differ from one request to the next."""
    said = normalised(error)
    if inner := _INNER_MESSAGE.search(said):
        said = said[inner.end() :]
    return " ".join(_PARTICULAR.sub("…", said).split()[:_WORDS_COMPARED])[:200].rstrip(".,;:'} ")


def is_refusal(status: int) -> bool:
    return 400 <= status < 500 and status not in (408, 429)


def classify(said: str, status: int | None) -> RefusalKind:
    for kind, patterns, unless in KINDS:
        stated = (kind == "context_overflow" and status == 413) or any(re.search(each, said) for each in patterns)
        if stated and not (unless and re.search(unless, said)):
            return kind
    return "refused_other"


def refused_id_form(error: str) -> IdForm | None:
    """The form of call id that an error demands, if that is what it is about."""
    said = normalised(error)
    if not re.search(ID_FORM, said):
        return None
    if longest := re.search(r"(?:maximum length(?: of)?|at most|length less than or equal to) (\d{1,4})", said):
        return at_most(int(longest[1]))
    if exact := re.search(r"with a length of (\d{1,4})", said):
        return IdForm(rf"[a-zA-Z0-9]{{{exact[1]}}}", f"exactly {exact[1]} letters and digits")
    return PLAIN_ID


def refuses_block_type(error: str) -> bool:
    return re.search(BLOCK_TYPE, normalised(error)) is not None


def refuses_turn_order(error: str) -> bool:
    return "function call turn comes immediately after" in normalised(error)


def template_fault(error: str) -> str | None:
    """Which order a model's chat template demands, if that is what the error is about."""
    said = normalised(error)
    return next((name for name, pattern in TEMPLATE_FAULTS.items() if re.search(pattern, said)), None)


def refuses_unsigned_call(error: str) -> bool:
    return re.search(r"missing.{0,20}thought.?signature", normalised(error)) is not None


def _status(labels: list[str], said: str) -> int | None:
    if found := re.search(r"\b[45]\d\d\b", " ".join(labels)):
        return int(found[0])
    if found := re.search(r"(?:^|(?:error|status)(?:[ _]code)?:? ?|http )([45]\d\d)\b", said):
        return int(found[1])
    return next((status for status, pattern in _IMPLIED_STATUS if re.search(pattern, said)), None)
