"""The frameworks and settings that are tried, and what differs between them."""

from dataclasses import dataclass, field

LOST = {"lost_result", "title_after_stuck"}
EVERYWHERE = LOST | {"healthy", "subagent", "structured", "error_reported", "cancelled", "large_result"}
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
    differences: dict = field(default_factory=dict)  # by run, what is due instead


# What the telemetry does not show. docs/guides/frameworks.md lists the same.
UNMARKED_WAIT = {"approval_waiting": {"waiting": False, "unobservable": True}}
UNSEEN_RESULT = {"large_result": {"blocked": set(), "unobservable": True}}
UNSEEN_CALLS = {"thread": {"calls": 0, "unobservable": True}}  # tools that run outside the tool runner have no span
# Without content, a denial is an error like any other, and Gemini's refusal names no call.
OWN_SESSION = {"subagent": {"further_conversations": 1}}  # its spans name another conversation
ADK_UNSEEN = OWN_SESSION | UNMARKED_WAIT | UNSEEN_RESULT | {"approval_denied": {"passed": {"failure_reported"}}}
ADK_UNSEEN |= {run: {"blocked": {"refused_pairing"}, "stuck": None} for run in LOST}
# The Vercel AI SDK refuses such a history itself, so the provider never does.
NEVER_SENT = {run: {"blocked": {"missing_result"}} for run in LOST}

ANTHROPIC = EVERYWHERE | {"thread"}
OPENAI = {"runs": ALL | {"handoff", "error_fatal"}, "handoff": ("transfer_to_clerk", {})}
ADK = {
    "runs": ALL | {"handoff", "error_fatal"},
    "subagent_argument": "request",
    "handoff": ("transfer_to_agent", {"agent_name": "clerk"}),
    "output_tool": "set_model_response",
}
ADK_CONTENT = {"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "SPAN_ONLY"}

SETUPS = {
    "anthropic": Setup("anthropic", ANTHROPIC, content=False, differences=UNSEEN_RESULT | UNSEEN_CALLS),
    "anthropic-content": Setup("anthropic", ANTHROPIC | {"truncated"}, ("content",)),
    "anthropic-openinference": Setup("anthropic", ANTHROPIC, ("openinference",)),
    "anthropic-recorder": Setup("anthropic", ANTHROPIC, ("content", "recorder")),
    "openai-agents": Setup("openai_agents", **OPENAI),
    "openai-agents-chat": Setup("openai_agents", arguments=("chat",), **OPENAI),
    "pydantic-ai": Setup("pydantic_ai", ALL | {"error_fatal"}, output_tool="final_result"),
    "langgraph": Setup("langgraph", ALL | {"error_fatal"}, output_tool="Trip"),
    "strands": Setup("strands", ALL, output_tool="Trip"),
    "adk": Setup("adk", content=False, differences=ADK_UNSEEN, **ADK),
    "adk-content": Setup("adk", environment=ADK_CONTENT, differences=OWN_SESSION, **ADK),
    "vercel-6": Setup("vercel_6", ALL, differences=NEVER_SENT | UNMARKED_WAIT),
    "vercel-7": Setup("vercel_7", ALL, differences=NEVER_SENT),
}
