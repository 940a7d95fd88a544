"""The frameworks and settings that are tried, and what differs between them."""

from dataclasses import dataclass, field

EVERYWHERE = {"healthy", "subagent", "structured", "error_reported", "cancelled", "large_result"}
EVERYWHERE |= {"lost_result", "title_after_stuck"}
APPROVALS = {"approval_waiting", "approval_given", "approval_denied"}
ALL = EVERYWHERE | APPROVALS


@dataclass
class Setup:
    framework: str  # names its pins and its agent
    runs: set
    arguments: tuple = ()
    environment: dict = field(default_factory=dict)
    content: bool = True  # its telemetry holds the messages
    subagent_argument: str = "input"
    handoff: tuple | None = None  # the tool and its arguments
    output_tool: str | None = None  # the tool through which the model gives structured output
    lost_result: frozenset = frozenset({"missing_result", "refused_pairing"})


ANTHROPIC = EVERYWHERE | {"thread"}
OPENAI = {"runs": ALL | {"handoff", "error_fatal"}, "handoff": ("transfer_to_clerk", {})}
ADK = {
    "runs": ALL | {"handoff", "error_fatal"},
    "subagent_argument": "request",
    "handoff": ("transfer_to_agent", {"agent_name": "clerk"}),
    "output_tool": "set_model_response",
}
ADK_CONTENT = {
    "OTEL_SEMCONV_STABILITY_OPT_IN": "gen_ai_latest_experimental",
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "SPAN_ONLY",
}
NEVER_SENT = frozenset({"missing_result"})  # the framework refuses the history itself

SETUPS = {
    "anthropic": Setup("anthropic", ANTHROPIC, content=False),
    "anthropic-content": Setup("anthropic", ANTHROPIC | {"truncated"}, ("content",)),
    "anthropic-openinference": Setup("anthropic", ANTHROPIC, ("openinference",)),
    "anthropic-recorder": Setup("anthropic", ANTHROPIC, ("content", "recorder")),
    "openai-agents": Setup("openai_agents", **OPENAI),
    "openai-agents-chat": Setup("openai_agents", arguments=("chat",), **OPENAI),
    "pydantic-ai": Setup("pydantic_ai", ALL | {"error_fatal"}, output_tool="final_result"),
    "langgraph": Setup("langgraph", ALL | {"error_fatal"}, output_tool="Trip"),
    "strands": Setup("strands", ALL, output_tool="Trip"),
    "adk": Setup("adk", content=False, **ADK),
    "adk-content": Setup("adk", environment=ADK_CONTENT, **ADK),
    "vercel-6": Setup("vercel_6", ALL, lost_result=NEVER_SENT),
    "vercel-7": Setup("vercel_7", ALL, lost_result=NEVER_SENT),
}
