"""One typed method for each event. docs/reference/events.md explains the fields."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, TypedDict, Unpack


class Envelope(TypedDict, total=False):
    """What every event has. It is filled in from the context, and any of it may be overridden."""

    id: str | int | None
    time: datetime | float | str | None
    conversation: str | int | None
    agent: str | None
    thread: str | None
    round: str | int | None
    seq: int | None
    trace_id: str | None
    span_id: str | None
    labels: Mapping[str, Any] | None


class CallFields(Envelope, total=False):
    free_text: bool | None


class ResultFields(Envelope, total=False):
    is_error: bool | None
    tokens: int | None
    count_error: str | None
    source_truncated: bool | None
    approval: Literal["pending", "denied"] | None


class ReductionFields(Envelope, total=False):
    cap: int | None
    tokens_before: int | None
    tokens_after: int | None
    content: Any
    notice: Mapping[str, Any] | str | None
    source_truncated: bool | None
    spill: Mapping[str, Any] | None
    can_read_files: bool | None
    stage: Literal["before_store", "before_send"] | None


class HistoryFields(Envelope, total=False):
    dialect: str | None
    partial: bool | None


class ModelCallFields(HistoryFields, total=False):
    status: int | None
    response: Any
    error: Any
    chunks: int | None
    provider: str | None
    model: str | None
    url: str | None
    gateway: str | None
    retry_of: str | None
    partial_output: Literal["discarded", "kept"] | None
    mending: Literal["possible", "applied"] | None


class RepairFields(Envelope, total=False):
    call_id: str | None
    before: Any
    after: Any
    adapter: str | None
    dialect: str | None


class CitationFields(Envelope, total=False):
    draft: str | None
    quote: str | None
    source: str | None
    source_text: str | None
    error: str | None
    replaces: str | None


class DecisionFields(Envelope, total=False):
    citations: Sequence[str] | None
    cause: str | None
    patched: bool | None
    content: Any


class RoutingFields(Envelope, total=False):
    allowed_models: Sequence[str] | None
    key: str | None
    access_groups: Mapping[str, Sequence[str]] | None
    aliases: Mapping[str, str] | None
    provider_models: Mapping[str, Sequence[str]] | None


class CheckFields(Envelope, total=False):
    detail: Any


class FailureFields(Envelope, total=False):
    call_id: str | None


class EventMethods(ABC):
    """Each returns the event's id at once, and never raises."""

    @abstractmethod
    def _record(self, kind: str, fields: Mapping[str, Any], **required: Any) -> str: ...

    def tool_call(self, call_id: str, tool: str, arguments: Any = None, **fields: Unpack[CallFields]) -> str:
        """The model asked for a tool. Give the arguments as the model wrote them."""
        return self._record("tool.call", fields, call_id=call_id, tool=tool, arguments=arguments)

    def tool_result(self, call_id: str, content: Any = None, **fields: Unpack[ResultFields]) -> str:
        """A tool answered, or with `approval`, was not run. Give the content before any reduction."""
        return self._record("tool.result", fields, call_id=call_id, content=content)

    def tool_reduction(
        self,
        call_id: str,
        *,
        reducer: str,
        generic: bool,
        level: str,
        reason: Literal["single_result_overflow", "round_total_overflow"],
        **fields: Unpack[ReductionFields],
    ) -> str:
        """The model was given less than a tool returned."""
        return self._record(
            "tool.reduction", fields, call_id=call_id, reducer=reducer, generic=generic, level=level, reason=reason
        )

    def model_call(self, request: Any = None, **fields: Unpack[ModelCallFields]) -> str:
        """One request to a model, as it was sent, and what came of it."""
        return self._record("model.call", fields, request=request)

    def conversation_labels(self, **fields: Unpack[Envelope]) -> str:
        """Its `labels` hold for the whole conversation."""
        return self._record("conversation.labels", fields)

    def history_snapshot(self, messages: Sequence[Any], **fields: Unpack[HistoryFields]) -> str:
        """A history as it is stored."""
        return self._record("history.snapshot", fields, messages=messages)

    def history_repair(
        self,
        action: Literal["add_result", "rewrite_arguments", "strip_blocks", "drop_messages"],
        **fields: Unpack[RepairFields],
    ) -> str:
        """A history was changed."""
        return self._record("history.repair", fields, action=action)

    def citation_check(
        self,
        citation: str,
        outcome: Literal["verified", "not_found", "mismatch", "unreachable"],
        **fields: Unpack[CitationFields],
    ) -> str:
        """A citation was looked up."""
        return self._record("citation.check", fields, citation=citation, outcome=outcome)

    def draft_decision(
        self,
        draft: str,
        decision: Literal["published", "held", "stopped", "regenerated"],
        **fields: Unpack[DecisionFields],
    ) -> str:
        """What became of a draft."""
        return self._record("draft.decision", fields, draft=draft, decision=decision)

    def routing_config(self, fallbacks: Mapping[str, Sequence[str]], **fields: Unpack[RoutingFields]) -> str:
        """A gateway's fallbacks, beside the models that a key may use."""
        return self._record("routing.config", fields, fallbacks=fallbacks)

    def check_result(
        self,
        name: str,
        subject: str,
        verdict: Literal["blocked", "passed", "unobservable"],
        reason: str,
        **fields: Unpack[CheckFields],
    ) -> str:
        """The outcome of a check of your own."""
        return self._record("check.result", fields, name=name, subject=subject, verdict=verdict, reason=reason)

    def run_failure(self, error: BaseException | str, **fields: Unpack[FailureFields]) -> str:
        """The run ended in an error. Do not report a cancellation or a pause."""
        return self._record("run.failure", fields, error=error)
