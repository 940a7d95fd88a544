"""Each convention's and framework's names for things, as a small table of its own.

Spans mix conventions, so a span is searched for the names of all of them, in the order of `CONVENTIONS`. Only the
advice and the habits of a table depend on which instrumentation made the span.
"""

from functools import lru_cache
from itertools import chain
from typing import NamedTuple

Names = tuple[str, ...]


class Convention(NamedTuple):
    scopes: Names = ()  # how the names of its instrumentation scopes begin
    # Attributes. Where several are there, the earlier one counts. A name that ends in a dot is a prefix.
    kind: Names = ()
    conversation: Names = ()
    agent: Names = ()
    release: Names = ()
    environment: Names = ()
    user: Names = ()
    labels: Names = ()
    provider: Names = ()
    model: Names = ()
    history: Names = ()
    reply: Names = ()
    preamble: Names = ()  # the prompt and the tools
    stop: Names = ()
    input_tokens: Names = ()
    cached_tokens: Names = ()  # read from the cache and written to it, to be added up
    cache_reads: Names = ()
    cache_writes: Names = ()
    output_tokens: Names = ()
    tool: Names = ()
    call_id: Names = ()
    arguments: Names = ()
    result: Names = ()
    # The values of its `kind` attribute, in lower case.
    model_kinds: Names = ()
    tool_kinds: Names = ()
    agent_kinds: Names = ()
    step_kinds: Names = ()
    # Advice and habits.
    # How to have content recorded. It names a setting only where that is known to work.
    capture: str = "see whether its instrumentation has a setting for that, or wrap the provider's SDK"
    truncated: str = ""  # the attribute that says that content was left out
    raise_limit: str = ""  # and how to stop that
    pauses_without_result: bool = False  # a call that waits for approval has a span with arguments and no result
    quotes_results: bool = False  # it writes a result as JSON even if that is plain text
    finished: str = ""  # an attribute that a tool's span has only if the tool ran to its end


_CONTENT = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY"

OPENINFERENCE = Convention(
    scopes=("openinference.", "@arizeai/"),
    kind=("openinference.span.kind",),
    conversation=("session.id",),
    agent=("agent.name",),
    provider=("llm.provider", "llm.system"),
    model=("llm.model_name",),
    history=("llm.input_messages.",),
    reply=("llm.output_messages.",),
    preamble=("llm.invocation_parameters",),
    stop=("llm.finish_reason",),
    input_tokens=("llm.token_count.prompt",),
    cache_reads=("llm.token_count.prompt_details.cache_read",),
    cache_writes=("llm.token_count.prompt_details.cache_write",),
    output_tokens=("llm.token_count.completion",),
    tool=("tool.name",),
    call_id=("tool.id", "tool_call.id"),
    arguments=("input.value",),
    result=("output.value",),
    model_kinds=("llm",),
    tool_kinds=("tool",),
    agent_kinds=("agent",),
    step_kinds=("chain",),
    capture="unset the OPENINFERENCE_HIDE_* variables in the agent's environment",
)
OPENAI_AGENTS = Convention(
    scopes=("openinference.instrumentation.openai_agents",),
    capture="run the agent with trace_include_sensitive_data=True, which is its default",
    pauses_without_result=True,
)
GEN_AI = Convention(
    scopes=(
        "opentelemetry.util.genai",
        *(f"opentelemetry.instrumentation.{name}" for name in ("openai_v2", "openai_agents_v2", "google_genai")),
    ),
    kind=("gen_ai.operation.name",),
    conversation=("gen_ai.conversation.id",),
    agent=("gen_ai.agent.name",),
    release=("service.version",),
    environment=("deployment.environment.name", "deployment.environment"),
    user=("user.id", "enduser.id"),
    provider=("gen_ai.provider.name", "gen_ai.system"),
    model=("gen_ai.request.model",),
    history=("gen_ai.input.messages",),
    reply=("gen_ai.output.messages",),
    preamble=("gen_ai.system_instructions", "gen_ai.tool.definitions"),
    stop=("gen_ai.response.finish_reasons",),
    input_tokens=("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"),
    cached_tokens=tuple(f"gen_ai.usage.cache_{kind}.input_tokens" for kind in ("read", "creation", "write")),
    cache_reads=("gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.details.cache_read_tokens"),
    cache_writes=tuple(f"gen_ai.usage.cache_{kind}.input_tokens" for kind in ("creation", "write")),
    output_tokens=("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"),
    tool=("gen_ai.tool.name",),
    call_id=("gen_ai.tool.call.id",),
    arguments=("gen_ai.tool.call.arguments",),
    result=("gen_ai.tool.call.result",),
    model_kinds=("chat", "generate_content", "text_completion"),
    tool_kinds=("execute_tool",),
    agent_kinds=("invoke_agent", "invoke_workflow"),
    capture=f"set {_CONTENT} in the agent's environment",
)
OPENLLMETRY = Convention(
    scopes=(
        "traceloop",
        "@traceloop/",
        *(f"opentelemetry.instrumentation.{name}" for name in ("openai", "anthropic", "langchain", "llamaindex")),
    ),
    kind=("llm.request.type", "traceloop.span.kind"),
    conversation=tuple(f"traceloop.association.properties.{name}_id" for name in ("conversation", "thread", "session")),
    user=("traceloop.association.properties.user_id",),
    labels=("traceloop.association.properties.",),
    history=("gen_ai.prompt.", "gen_ai.prompt"),
    reply=("gen_ai.completion.", "gen_ai.completion"),
    cached_tokens=("gen_ai.usage.cache_read_input_tokens", "gen_ai.usage.cache_creation_input_tokens"),
    cache_reads=("gen_ai.usage.cache_read_input_tokens",),
    cache_writes=("gen_ai.usage.cache_creation_input_tokens",),
    tool=("traceloop.entity.name",),
    arguments=("traceloop.entity.input",),
    result=("traceloop.entity.output",),
    model_kinds=("completion",),
    step_kinds=("workflow", "task", "execute_task"),
    capture="set TRACELOOP_TRACE_CONTENT=true in the agent's environment",
)
VERCEL_AI = Convention(  # up to version 6 it has names of its own; version 7 follows GEN_AI
    scopes=("ai", "gen_ai"),
    kind=("ai.operationId",),
    conversation=tuple(
        f"ai.{holder}.{name}"
        for holder in ("telemetry.metadata", "settings.context")
        for name in ("sessionId", "session_id", "conversationId", "threadId", "chatId")
    ),
    agent=("ai.telemetry.functionId",),
    user=tuple(
        f"ai.{holder}.{name}" for holder in ("telemetry.metadata", "settings.context") for name in ("userId", "user_id")
    ),
    labels=("ai.telemetry.metadata.",),
    provider=("ai.model.provider",),
    model=("ai.model.id",),
    history=("ai.prompt.messages",),
    preamble=("ai.prompt.tools",),
    stop=("ai.response.finishReason",),
    input_tokens=("ai.usage.inputTokens", "ai.usage.promptTokens"),
    cache_reads=("ai.usage.inputTokenDetails.cacheReadTokens", "ai.usage.cachedInputTokens"),
    output_tokens=("ai.usage.outputTokens", "ai.usage.completionTokens"),
    tool=("ai.toolCall.name",),
    call_id=("ai.toolCall.id",),
    arguments=("ai.toolCall.args", "ai.toolCall.input"),
    result=("ai.toolCall.result", "ai.toolCall.output"),
    model_kinds=tuple(f"ai.{verb}{what}.do{verb}" for verb in ("generate", "stream") for what in ("text", "object")),
    tool_kinds=("ai.toolcall",),
    agent_kinds=tuple(f"ai.{verb}{what}" for verb in ("generate", "stream") for what in ("text", "object")),
    step_kinds=("agent_step",),
    capture="leave recordInputs and recordOutputs on in the call's telemetry option",
    quotes_results=True,
)
GOOGLE_ADK = Convention(
    scopes=("gcp.vertex.agent",),
    user=("gcp.vertex.agent.user_id",),
    arguments=("gcp.vertex.agent.tool_call_args",),
    result=("gcp.vertex.agent.tool_response",),
    capture=f"set {_CONTENT} in the agent's environment",
)
STRANDS = Convention(
    scopes=("strands",),
    agent_kinds=("invoke_graph", "invoke_swarm"),
    step_kinds=("execute_event_loop_cycle",),
    capture="take the redaction settings out of OTEL_SEMCONV_STABILITY_OPT_IN in the agent's environment",
    finished="gen_ai.tool.status",
)
PYDANTIC_AI = Convention(
    scopes=("pydantic-ai",),
    agent=("agent_name",),
    arguments=("tool_arguments",),
    result=("tool_response",),
    capture="instrument the agent with InstrumentationSettings(include_content=True)",
)
ANTHROPIC = Convention(
    scopes=("com.anthropic.sdk.",),
    conversation=("anthropic.session.id",),
    result=("anthropic.tool_result.content",),
    capture=(
        "set traces.content_mode to content in the client's open_telemetry option or, if it is given none, "
        "ANTHROPIC_OPEN_TELEMETRY_TRACES_CONTENT_MODE=content in the agent's environment"
    ),
    truncated="anthropic.content.truncated",
    raise_limit=(
        "Raise traces.max_content_bytes in the client's open_telemetry option or, if it is given none, "
        "ANTHROPIC_OPEN_TELEMETRY_TRACES_MAX_CONTENT_BYTES in the agent's environment."
    ),
)
AGENT_FRAMEWORK = Convention(
    scopes=("agent_framework",),
    capture="call enable_instrumentation(enable_sensitive_data=True), or set ENABLE_SENSITIVE_DATA=true",
)
MASTRA = Convention(scopes=("@mastra/",), release=("mastra.metadata.release",), step_kinds=("model_generation",))
LANGFUSE = Convention(
    conversation=("langfuse.session.id",),
    release=("langfuse.release",),
    environment=("langfuse.environment",),
    user=("langfuse.user.id",),
)
MCP = Convention(kind=("mcp.method.name",), step_kinds=("tools/call",))

UNKNOWN = Convention()

CONVENTIONS = (
    *(GEN_AI, OPENINFERENCE, OPENLLMETRY, MCP),
    *(OPENAI_AGENTS, VERCEL_AI, GOOGLE_ADK, STRANDS, PYDANTIC_AI, ANTHROPIC, AGENT_FRAMEWORK, MASTRA, LANGFUSE),
)

# Every table's names together.
ANY = Convention()._replace(
    **{
        field: tuple(chain(*(getattr(each, field) for each in CONVENTIONS)))  # type: ignore[arg-type]
        for field, default in Convention._field_defaults.items()
        if default == ()
    }
)
# OpenInference's kind comes first, since it adds its own to spans of other conventions.
ANY = ANY._replace(kind=(*OPENINFERENCE.kind, *ANY.kind), model=(*ANY.model, "gen_ai.response.model"))


@lru_cache(256)
def convention_of(scope: str) -> Convention:
    """That of the instrumentation which has this scope."""
    matches = [
        (len(start), each)
        for each in CONVENTIONS
        for start in each.scopes
        if scope == start or (scope.startswith(start) and each is not VERCEL_AI)  # whose names are common words
    ]
    return max(matches, key=lambda match: match[0])[1] if matches else UNKNOWN
