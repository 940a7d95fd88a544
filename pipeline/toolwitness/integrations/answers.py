"""What to record of a provider's answer, as far as it has passed."""

import re

from toolwitness.dialects.fields import decoded
from toolwitness.integrations.credentials import Credentials
from toolwitness.recorder.events import ModelCallFields

MAX_RESPONSE_BYTES = 16 * 1024 * 1024
NOT_RECORDED = f"It is binary, or longer than {MAX_RESPONSE_BYTES:,} bytes."

# Quotes inside a reply's text are escaped, so only the stream's own fields can match.
_STREAM_OVER = re.compile(
    r'^data: ?\[DONE\]|"(finish_reason|stop_reason|finishReason)": ?"|"error": ?[{"]'
    r'|"type": ?"(message_stop|error|response\.(completed|incomplete|failed))"',
    re.MULTILINE,
)
_STREAM_EVENT = re.compile(r"^data:", re.MULTILINE)


def with_answer(
    fields: ModelCallFields,
    text: str | None,
    kind: str,
    credentials: Credentials,
    *,
    whole: bool,
    error: Exception | None,
) -> ModelCallFields:
    """`kind` is the content type. An answer that is not `whole` and met no `error` was left by its caller."""
    fields = fields.copy()
    if error:
        fields["error"] = credentials.hide_in_error(f"{type(error).__name__}: {error}")
        fields["chunks"] = len(_STREAM_EVENT.findall(text)) if text else None
    if text is None:
        return fields
    streamed = "event-stream" in kind or text.startswith(("data:", "event:"))
    if (fields.get("status") or 0) >= 300:
        fields["response"] = decoded(credentials.hide_in_error(text)) or None
    elif streamed and (whole or error or _STREAM_OVER.search(text)):
        fields["response"] = credentials.hide_in_stream(text)
    elif whole:
        fields["response"] = credentials.hide(decoded(text))
    elif not error:
        return abandoned(fields)
    return fields


def abandoned(fields: ModelCallFields) -> ModelCallFields:
    """Label a call whose caller stopped reading.

    Its partial reply is left out, as it would look like a broken stream.
    """
    return {**fields, "labels": {**(fields.get("labels") or {}), "abandoned": True}}
