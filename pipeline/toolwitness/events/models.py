"""The events of format version 1. `schemas/` is generated from these classes."""

from datetime import datetime
from typing import Annotated, Any, Literal, TypeAlias, get_args

from pydantic import BaseModel, ConfigDict, Field

# Each name registers the module of that name in dialects/. When two match a message equally well, the earlier wins.
DialectName: TypeAlias = Literal[
    "anthropic",
    "openai-chat",
    "openai-responses",
    "gemini",
    "bedrock",
    "langchain",
    "otel",
    "gemini-interactions",
    "vercel-ai",
    "pydantic-ai",
]
Verdict: TypeAlias = Literal["blocked", "passed", "unobservable"]
OverflowReason: TypeAlias = Literal["single_result_overflow", "round_total_overflow"]

MAX_NAME_CHARS = 1024

Name: TypeAlias = Annotated[str, Field(min_length=1, max_length=MAX_NAME_CHARS)]
Count: TypeAlias = Annotated[int, Field(ge=0, lt=2**53)]
# Millions of wrong entries would otherwise make millions of errors.
Texts: TypeAlias = Annotated[list[str], Field(fail_fast=True)]
TextsByName: TypeAlias = Annotated[dict[str, Texts], Field(fail_fast=True)]


class Model(BaseModel):
    # Validators are built on first use, which keeps them out of the start-up of commands that need none.
    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)


class BaseEvent(Model):
    id: Name
    """Unique within the conversation. May be a number."""
    time: datetime
    """RFC 3339, or Unix seconds or milliseconds. No zone means UTC."""
    conversation: Name
    """The unit of ordering, judging and partitioning."""
    agent: str | None = None
    """The agent's name; the policy can set a cap for it."""
    thread: str | None = None
    """One line of history, such as a sub-agent or a branch. Defaults to the agent."""
    round: str | None = None
    """One model call and the tool calls it asked for. Does not repeat within the thread."""
    seq: int | None = None
    """Orders events that have the same time."""
    trace_id: str | None = None
    """The OpenTelemetry trace in which it happened."""
    span_id: str | None = None
    """The OpenTelemetry span in which it happened."""
    labels: dict[str, Any] | None = None
    """Free labels; kept, never judged."""
    v: Literal[1] | None = None
    """The format version."""


class ToolCall(BaseEvent):
    """The model asked for a tool."""

    type: Literal["tool.call"] = "tool.call"
    call_id: str
    """The id by which the result refers to this call."""
    tool: str
    """The tool's name."""
    arguments: Any = None
    """The model's raw text, or a parsed value."""
    free_text: bool | None = None
    """The tool takes text, not JSON."""


class ToolResult(BaseEvent):
    """A tool answered."""

    type: Literal["tool.result"] = "tool.result"
    call_id: str
    """The call that it answers."""
    content: Any = None
    """Text or JSON, before any reduction."""
    is_error: bool | None = None
    """The tool failed or was not run."""
    tokens: Count | None = None
    """The producer's count of the content."""
    count_error: str | None = None
    """Why counting failed."""
    source_truncated: bool | None = None
    """The data source itself returned less than there is."""
    approval: Literal["pending", "denied"] | None = None
    """The tool has not run: the call waits for a person, who may yet approve it, or a person denied it."""


class Notice(Model):
    """What the model was told about a reduction. Each field is needed for the notice to count as complete."""

    tokens: Count | None = None
    """Tokens of the original."""
    cap: Count | None = None
    """The cap that applied."""
    level: str | None = None
    """How far it was reduced."""
    reason: str | None = None
    """Why it was reduced."""
    guidance: str | None = None
    """What the model can do about it, in words."""
    next_action: str | None = None
    """`read_file`, `narrow_query`, `fewer_calls` or `answer_partially`."""


class Spill(Model):
    """Where the whole result was written."""

    path: str
    """The file."""
    rows: Count | None = None
    """How many rows it holds."""
    bytes: Count | None = None
    """Its size."""


class ToolReduction(BaseEvent):
    """The agent gave the model less than a tool returned."""

    type: Literal["tool.reduction"] = "tool.reduction"
    call_id: str
    """The call whose result was reduced."""
    reducer: str
    """The reducer's name."""
    generic: bool
    """The reducer knew only the shape, not the tool."""
    level: str
    """`preview`, `skeleton`, `stripped`, or another word."""
    reason: OverflowReason
    """Why the agent reduced it."""
    cap: Count | None = None
    """The agent's own cap, which governs this round."""
    tokens_before: Count | None = None
    """Tokens of the original."""
    tokens_after: Count | None = None
    """Tokens of what the model got."""
    content: Any = None
    """What the model got."""
    notice: Notice | str | None = None
    """What the model was told."""
    source_truncated: bool | None = None
    """The source's own truncation flag, as shown to the model."""
    spill: Spill | None = None
    """Where the whole result was written."""
    can_read_files: bool | None = None
    """The model has a tool that can read the spill."""
    stage: Literal["before_store", "before_send"] | None = None
    """When it was reduced; the default is `before_store`."""


class ModelCall(BaseEvent):
    """One request to a model, and what came of it."""

    type: Literal["model.call"] = "model.call"
    request: Any = None
    """The body as sent."""
    status: Annotated[int, Field(ge=0, le=999)] | None = None
    """The HTTP status."""
    response: Any = None
    """JSON, or the stream's text."""
    error: Any = None
    """A failure with no status, or in mid-stream."""
    chunks: Count | None = None
    """Chunks delivered before the error."""
    dialect: DialectName | None = None
    """Inferred when absent."""
    provider: str | None = None
    """Who enforces the rules. Inferred when absent."""
    model: str | None = None
    """Defaults to the model that the request or URL names."""
    url: str | None = None
    """Where it was sent."""
    gateway: str | None = None
    """The gateway that it went through."""
    retry_of: str | None = None
    """The id of the event that this call retries, or falls back from."""
    partial_output: Literal["discarded", "kept"] | None = None
    """What became of the retried call's output."""
    mending: Literal["possible", "applied"] | None = None
    """Set by our gateway: `--mend` could have repaired this refused request, or this is the repaired copy."""
    partial: bool | None = None
    """Messages are missing from this record of the request, so half a pair in it proves nothing."""


class HistorySnapshot(BaseEvent):
    """A stored history: a checkpoint or a transcript."""

    type: Literal["history.snapshot"] = "history.snapshot"
    messages: list[Any]
    """The history."""
    dialect: DialectName | None = None
    """Inferred when absent."""
    partial: bool | None = None
    """Messages are missing from this record, so half a pair in it proves nothing."""


class HistoryRepair(BaseEvent):
    """The agent or its framework changed a history."""

    type: Literal["history.repair"] = "history.repair"
    action: Literal["add_result", "rewrite_arguments", "strip_blocks", "drop_messages"]
    """What was done."""
    call_id: str | None = None
    """The call concerned."""
    before: Any = None
    """The arguments, the message or the list of messages, as it was."""
    after: Any = None
    """The same, as it became; for `add_result`, `content` and `is_error`."""
    adapter: str | None = None
    """Who made the change."""
    dialect: DialectName | None = None
    """The dialect of `before` and `after`. Inferred when absent."""


class CitationCheck(BaseEvent):
    """A citation was looked up."""

    type: Literal["citation.check"] = "citation.check"
    citation: str
    """As written in the draft."""
    outcome: Literal["verified", "not_found", "mismatch", "unreachable"]
    """What the look-up found."""
    draft: str | None = None
    """The draft that holds it."""
    quote: str | None = None
    """The words attributed to the source."""
    source: str | None = None
    """Where it was looked up."""
    source_text: str | None = None
    """What the source says."""
    error: str | None = None
    """Why the look-up failed."""
    replaces: str | None = None
    """The citation that it stands in for."""


class DraftDecision(BaseEvent):
    """What became of a draft."""

    type: Literal["draft.decision"] = "draft.decision"
    draft: str
    """The draft's name."""
    decision: Literal["published", "held", "stopped", "regenerated"]
    """What was decided."""
    citations: Texts | None = None
    """The citations that it holds."""
    cause: str | None = None
    """Why."""
    patched: bool | None = None
    """It was partly fixed after a check."""
    content: Any = None
    """The draft itself."""


class RoutingConfig(BaseEvent):
    """A gateway's fallbacks, beside the models that a key may use."""

    type: Literal["routing.config"] = "routing.config"
    fallbacks: TextsByName
    """Each model's fallback models."""
    allowed_models: Texts | None = None
    """Names and `*` patterns. An empty list allows everything."""
    key: str | None = None
    """The key's alias, never the secret."""
    access_groups: TextsByName | None = None
    """The names and `*` patterns in each group that `allowed_models` may name."""
    aliases: Annotated[dict[str, str], Field(fail_fast=True)] | None = None
    """The model that each alias stands for."""
    provider_models: TextsByName | None = None
    """The `provider/model` names that serve each model."""


class CheckResult(BaseEvent):
    """The outcome of a check of your own."""

    type: Literal["check.result"] = "check.result"
    name: str
    """The check's name."""
    subject: str
    """What was checked."""
    verdict: Verdict
    """Its verdict."""
    reason: Name
    """A short word for why."""
    detail: Any = None
    """Anything a reviewer should see."""


class RunFailure(BaseEvent):
    """The agent's run ended in an error. A cancellation or a pause is no failure, and is not reported."""

    type: Literal["run.failure"] = "run.failure"
    error: str
    """The error's type and its words."""
    call_id: Name | None = None
    """The tool call that raised it, if one did."""


class ConversationLabels(BaseEvent):
    """Its `labels` hold for all of the conversation's findings, unless their own events say otherwise."""

    type: Literal["conversation.labels"] = "conversation.labels"


Event: TypeAlias = (
    ToolCall
    | ToolResult
    | ToolReduction
    | ModelCall
    | HistorySnapshot
    | HistoryRepair
    | CitationCheck
    | DraftDecision
    | RoutingConfig
    | CheckResult
    | RunFailure
    | ConversationLabels
)

EVENT_MODELS: dict[str, type[Event]] = {model.model_fields["type"].default: model for model in get_args(Event)}
