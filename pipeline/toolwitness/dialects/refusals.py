"""What an error says. Gateways rewrite an error's type and every provider has its own words, so the text decides."""

import re
from typing import Any, NamedTuple

from toolwitness.dialects.fields import Json, compact, decoded, mapping, sequence, word
from toolwitness.dialects.providers import PLAIN_ID, IdForm, at_most
from toolwitness.dialects.shape import Refusal

_LONGEST_TEXT = 4000  # an error may echo the whole request

_TOOL = r"(?:tool|function)[ _.-]?"
_CALL = rf"(?:{_TOOL}(?:use|call)s?|(?:computer|shell|patch)[ _]call)"
_RESULT = rf"(?:{_TOOL}(?:call[ _])?(?:result|response|output|message)s?|role:? '?(?:tool|function)\b)"
_ID = rf"(?:{_CALL}(?:\[\d+\]|\.\d+)?[ _.]?ids?\b|\bcall_id\b)"
_ID_FORM = (
    rf"{_ID}.{{0,160}}(?:pattern|too long|too short|length|at most|characters|empty|must be a-z|regular expression)"
)
_PAIRING = (
    _ID_FORM,
    rf"{_ID}.{{0,120}}(?:not found|unique|duplicat|without|not have|not match|missing|required|unknown|invalid)",
    rf"(?:unexpected|duplicated?|missing|unknown|invalid|repeated|unmatched|orphan\w*) (?:\w+ ){{0,3}}'?{_ID}",
    rf"(?:{_CALL}|{_RESULT}).{{0,160}}(?:followed by|immediately (?:after|follow)|without (?:a |its )?(?:corresp|match|prece)"
    r"|must (?:be a response|follow|have a (?:single|corresp|match))|(?:not|n't) follow|no (?:corresp|match|prece)"
    r"|beginning of this message|duplicate ids|exceeds the number of|in the same turn|unanswered|no previous assistant)",
    rf"\b(?:no|missing|expected|duplicated?|orphan\w*|unmatched|unexpected|multiple) (?:corresponding |matching )?'?{_RESULT}",
    rf"\bno (?:corresponding |matching )?{_CALL} found",
    rf"number of (?:{_CALL}|{_RESULT}).{{0,60}}(?:responses|results|calls|call parts|equal)",
    r"was found without a corresponding|unexpected role '(?:tool' after|\w+' after role 'tool)",
    r"duplicate item found with id (?:fc|ctc)_",
)
_ROOM = r"(?:context|window|tokens?\b|max_model_len|(?:model|sequence|prompt|input)(?:'s)? length|max_seq_len)"
_INPUT = r"(?:prompt|inputs?|request|messages?|conversation|context|payload|history|body|entity)"
_OVERFLOW = (
    r"context[ _-]?(?:length|window|size|limit)?[ _-]?(?:exceeded|overflow)|exceed_context|request_too_large",
    r"(?:maximum|max) (?:context|prompt|input|model|sequence) (?:length|size|window|tokens)",
    rf"\b{_INPUT}(?: (?:is|was|are|size|length|text|tokens|body|entity|count))* (?:too|over) ?(?:long|large|big)",
    rf"(?:exceed\w*|longer than|larger than|greater than|more than|over|beyond|too (?:long|large) for|not fit)\b"
    r".{0,60}(?:context|token limit|input (?:limit|length|token)|max_model_len|model length)",
    rf"\b(?:{_INPUT}\b|(?:input|prompt|total)[ _]tokens?|token count).{{0,80}}(?:exceed|longer than|must be <=|must have less)"
    rf".{{0,80}}{_ROOM}",
    r"(?:input|prompt|total)[ _](?:tokens?|length)\b.{0,80}(?:exceed|must be <=|(?:over|above) the)",
    r"too many (?:input |prompt |total )?tokens|too many total text bytes|payload size exceeds|too large for model",
    r"reduce the (?:length|size) of (?:the|your) (?:messages|prompt|input)|range of input length should be",
    r"token limit (?:exceeded|reached)|context (?:window |length )?(?:is full|exceeds|limit reached)",
    r"context length (?:of|is) only|number of tokens to keep",
)
# Limits on what may be asked for, or on how fast, which read much like an overflow.
_NOT_OVERFLOW = (
    r"per (?:minute|day|hour|second)|\btpm\b|rate.?limit|quota|throttl|credits|afford|wait before"
    r"|(?:maximum|max)(?: allowed)?(?: number of)? (?:output|completion) tokens|at most \d+ completion tokens"
    r"|maximum tokens you requested|budget_tokens"
)
_NOT_ALLOWED = (
    r"model_access_denied|model_not_allowed|not in the allowed models|not available for this api key",
    r"(?:not (?:allowed|authori[sz]ed|permitted|entitled)|(?:n't|not) have (?:access|permission)|no (?:access|permission))"
    r".{0,60}model",
    r"model.{0,100}(?:is not (?:allowed|permitted|enabled)(?: for (?:this|your) (?:key|team|project|org|account|user)| by|\W*$)"
    r"|is blocked|not in .{0,20}allow)|access (?:to .{0,60}model.{0,60})denied|access denied.{0,40}model",
)
_BLOCK_TYPE = (
    r"expected tags|unknown variant|content(?:\[\d*\])?[ .](?:part |block )?type|content blocks? (?:are|that)"
    r"|invalid value: '[\w.-]+'\. supported values are|(?:unsupported|unknown|invalid) (?:block|part) type"
)
_CONTENT = (
    _BLOCK_TYPE,
    r"signature|(?:thinking|reasoning)(?:_content| blocks?| or redacted|' was|' item)|bound to a different conversation",
    rf"{_CALL}.{{0,80}}(?:input|arguments)|arguments.{{0,80}}(?:json|object|dict)|invalid {_CALL}",
    r"\b(?:messages|contents|input)(?:\.\[?|\[|/)\d+",
    r"non-empty content|content blocks? must|text field|text block|prefill|trailing whitespace|content cannot be",
    r"final block in an assistant|image urls are only allowed|valid role|unexpected role|expected last role|roles must",
    r"(?:file|mime|media) type|invalid file data|at least one message|toolconfig field|duplicate item found",
)
_KINDS: tuple[tuple[Refusal, tuple[str, ...]], ...] = (
    ("refused_pairing", _PAIRING),
    ("context_overflow", _OVERFLOW),
    ("model_not_allowed", _NOT_ALLOWED),
    ("refused_content", _CONTENT),
)
# What an error's type or code says of its status, for errors that arrive without one.
_IMPLIED_STATUS = (
    (429, r"rate.?limit|throttl|resource.?exhausted|too many requests"),
    (503, r"overloaded|unavailable|time[d ]*out|server.?error|internal.?(?:server|error)|connection.?(?:error|reset)"),
    (403, r"permission.?(?:error|denied)|access.?denied"),
    (401, r"authentication.?error|unauthenticated|invalid.?api.?key"),
    (404, r"not.?found.?error|model_not_found"),
    (400, r"invalid.?(?:request|argument|prompt)|bad.?request|validation.?exception|tool_use_failed"),
)


class Failure(NamedTuple):
    """An error, wherever it was found."""

    message: str  # the provider's own words
    said: str  # the same with its type and code, ready for matching
    status: int | None  # the one that it states or implies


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
    return choice.get("error") or ("finish_reason: error" if choice.get("finish_reason") == "error" else None)


def read_failure(error: Any) -> Failure:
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
    labels = [fields.get(key) for key in ("status_code", "code", "status", "type", "__type", "Code", "param")]
    labels = [str(label)[:100] for label in labels if isinstance(label, str | int)]
    said = normalised(f"{' '.join(labels)} {message}")
    return Failure(message, said, _status(labels, said))


def normalised(text: str) -> str:
    # A gateway's text may go on to its fallback's error, but the first is the cause.
    primary = re.split("also failed:|error doing the fallback", text.lower(), maxsplit=1)[0]
    return " ".join(primary.replace("\\n", " ").replace("\\", "").replace("`", "").replace('"', "'").split())


def is_refusal(status: int) -> bool:
    return 400 <= status < 500 and status not in (408, 429)


def classify(said: str, status: int | None) -> Refusal:
    for kind, patterns in _KINDS:
        if kind == "context_overflow" and re.search(_NOT_OVERFLOW, said):
            continue
        if kind == "model_not_allowed" and "does not exist" in said:
            continue  # most often a misspelt name
        if (kind == "context_overflow" and status == 413) or any(re.search(pattern, said) for pattern in patterns):
            return kind
    return "refused_other"


def refused_id_form(error: str) -> IdForm | None:
    """The form of call id that an error demands, if that is what it is about."""
    said = normalised(error)
    if not re.search(_ID_FORM, said):
        return None
    if longest := re.search(r"(?:maximum length(?: of)?|at most|length less than or equal to) (\d{1,4})", said):
        return at_most(int(longest[1]))
    if exact := re.search(r"with a length of (\d{1,4})", said):
        return IdForm(rf"[a-zA-Z0-9]{{{exact[1]}}}", f"exactly {exact[1]} letters and digits")
    return PLAIN_ID


def refuses_block_type(error: str) -> bool:
    return re.search(_BLOCK_TYPE, normalised(error)) is not None


def refuses_turn_order(error: str) -> bool:
    return "function call turn comes immediately after" in normalised(error)


def refuses_unsigned_call(error: str) -> bool:
    return re.search(r"missing.{0,20}thought.?signature", normalised(error)) is not None


def _status(labels: list[str], said: str) -> int | None:
    if found := re.search(r"\b[45]\d\d\b", " ".join(labels)):
        return int(found[0])
    if found := re.search(r"(?:^|(?:error|status)(?:[ _]code)?:? ?|http )([45]\d\d)\b", said):
        return int(found[1])
    return next((status for status, pattern in _IMPLIED_STATUS if re.search(pattern, said)), None)
