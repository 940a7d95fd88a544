"""Follows one run of a chat model, and records it as a `model.call` when it ends."""

import json
import time
from collections.abc import Mapping
from typing import Any, cast
from uuid import UUID

from langchain_core.messages import BaseMessage

from toolwitness.dialects.fields import decoded
from toolwitness.integrations.answers import abandoned
from toolwitness.integrations.credentials import Credentials
from toolwitness.integrations.langchain.places import RunLocation
from toolwitness.recorder import Recorder
from toolwitness.recorder.events import ModelCallFields

# These providers' adapters always report a stop reason, so a stream without one was closed early.
_PROVIDERS_WITH_STOP_REASON = ("openai", "azure", "anthropic")
_STOP_KEYS = ("finish_reason", "stop_reason", "normalized_finish_reason")


class StreamedArguments:
    """Each call's arguments as the model wrote them, before LangChain completes them."""

    def __init__(self) -> None:
        self._pieces: dict[str, list[str]] = {}
        self._at_index: dict[object, str] = {}

    def add(self, chunk: object) -> None:
        for piece in getattr(chunk, "tool_call_chunks", ()):
            if call_id := piece.get("id") or self._at_index.get(piece.get("index")):
                self._at_index[piece.get("index")] = call_id
                self._pieces.setdefault(call_id, []).append(piece.get("args") or "")

    def by_call(self) -> dict[str, str]:
        return {call_id: "".join(pieces) for call_id, pieces in self._pieces.items()}


class Generation:
    def __init__(
        self,
        recorder: Recorder,
        run_id: UUID,
        place: RunLocation,
        messages: list[BaseMessage],
        metadata: Mapping[str, Any],
        settings: Mapping[str, Any],
    ) -> None:
        self._recorder, self.credentials = recorder, Credentials()
        self.id = str(run_id)
        # Links a retry to the failed call. A retry may trim the history or change the system prompt, but not the last
        # message.
        self.retry_key = (place.thread_key, place.task, hash(str(messages[-1].content)) if messages else None)
        self._request = {**self.credentials.without_fields(settings), "messages": [_plain(m) for m in messages]}
        self._fields: ModelCallFields = {
            **cast(ModelCallFields, place.envelope),
            "id": self.id,
            "round": self.id,
            "time": time.time(),
            "dialect": "langchain",
            "provider": metadata.get("ls_provider"),
            "model": metadata.get("ls_model_name"),
        }
        self._chunks = 0
        self._arguments = StreamedArguments()

    def retries(self, failed: str, *, output_discarded: bool) -> None:
        self._fields["retry_of"] = failed
        self._fields["partial_output"] = "discarded" if output_discarded else None

    def received(self, chunk: object) -> None:
        self._chunks += 1
        self._arguments.add(chunk)

    @property
    def streamed_arguments(self) -> dict[str, str]:
        return self._arguments.by_call()

    def completed(self, reply: BaseMessage) -> None:
        response, about = _plain(reply), reply.response_metadata
        if streamed := self.streamed_arguments:
            response["tool_call_chunks"] = [{"id": call_id, "args": text} for call_id, text in streamed.items()]
        stopped = any(about.get(key) for key in _STOP_KEYS) or about.get("status") in ("completed", "incomplete")
        if self._chunks and not stopped and self._fields["provider"] in _PROVIDERS_WITH_STOP_REASON:
            self._fields |= {"error": "The stream ended without a finish signal.", "chunks": self._chunks}
        self._record({**self._fields, "response": self.credentials.hide(response)})

    def failed(self, error: Exception) -> None:
        for each in (error, error.__cause__):
            # Not `each.request`: on an HTTP library's error, that raises when there is none.
            request: Any = getattr(each, "__dict__", {}).get("request")
            if hasattr(request, "headers"):
                self.credentials.note_request(str(getattr(request, "url", "")), request.headers.items())
        fields, status = self._fields, getattr(error, "status_code", None)
        fields["error"] = self.credentials.hide_in_error(f"{type(error).__name__}: {error}")
        fields["chunks"] = self._chunks or None
        if isinstance(status, int):
            fields["status"] = status
            if status >= 300 and isinstance(body := getattr(error, "body", None), dict):
                fields["response"] = decoded(self.credentials.hide_in_error(json.dumps(body, default=str)))
        self._record(fields)

    def abandon(self) -> None:
        self._record(abandoned(self._fields))

    def _record(self, fields: ModelCallFields) -> None:
        self._recorder.model_call(self.credentials.hide(self._request), **fields)


def _plain(message: BaseMessage) -> dict[str, Any]:
    """Return a message's fields, leaving out its HTTP headers, artifact and id.

    The model never sees a tool's artifact, and the id differs in each attempt.
    """
    fields = {name: value for name, value in message if name == "content" or (name not in ("artifact", "id") and value)}
    if about := fields.get("response_metadata"):
        fields["response_metadata"] = {name: value for name, value in about.items() if name != "headers"}
    return fields
