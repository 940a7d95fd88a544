"""The frameworks and settings that are tried, and what differs between them."""

from dataclasses import dataclass, field

from tests.frameworks.runs import BROKEN

LOST = {"lost_result", "title_after_stuck"}
EVERYWHERE = LOST | {"healthy", "subagent", "structured", "error_reported", "cancelled", "large_result"}
APPROVALS = {"approval_waiting", "approval_given", "approval_denied"}
ALL = EVERYWHERE | APPROVALS
BASIC = {"healthy", "large_result", "broken_arguments"}  # for an agent whose only step is `ask`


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
    answer_tool: str | None = None  # the tool through which the model gives every answer
    release: str = ""  # the one that the agent names; a framework's own version is none
    differences: dict = field(default_factory=dict)  # by run, what is due instead


# What the telemetry does not show. docs/guides/frameworks.md lists the same.
UNMARKED_WAIT = {"approval_waiting": {"waiting": False, "unobservable": True}}
UNSEEN_RESULT = {"large_result": {"unobservable": True}}  # the provider's counts still show its size
UNSEEN_CALLS = {"thread": {"calls": 0, "unobservable": True}}  # tools that run outside the tool runner have no span
# Without content, a denial is an error like any other, and Gemini's refusal names no call.
OWN_SESSION = {"subagent": {"further_conversations": 1}}  # its spans name another conversation
ADK_UNSEEN = OWN_SESSION | UNMARKED_WAIT | UNSEEN_RESULT | {"approval_denied": {"passed": {"failure_reported"}}}
ADK_UNSEEN |= {run: {"blocked": {"refused_pairing"}, "stuck": None} for run in LOST}
# The Vercel AI SDK refuses such a history itself, so the provider never does.
NEVER_SENT = {run: {"blocked": {"missing_result"}} for run in LOST}
# These run the tool on a guess: LlamaIndex with no arguments, smolagents with the broken text as the only one.
GUESSED = {"broken_arguments": {"blocked": {"invalid_call_executed"}}}
# LangChain.js ends the run there, and answers nothing.
ABANDONED = {"broken_arguments": {"replies": [BROKEN], "unseen": {"result_not_seen"}}}
NO_MODEL_CALLS = {"healthy": {"unseen": {"model_calls_not_seen"}}}
# No message shows a call, so one that no tool ran is not seen at all.
NO_MESSAGES = {run: {"unseen": {"content_not_captured"}} for run in BASIC}
NO_MESSAGES["broken_arguments"] |= {"calls": 0, "blocked": set()}
NO_CONTENT = NO_MESSAGES | {
    "healthy": {"unseen": {"content_not_captured", "arguments_not_captured", "token_count_unavailable"}},
    "large_result": {"unseen": {"content_not_captured", "arguments_not_captured"}},
}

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
    # Under OTEL_SERVICE_NAME, nothing tells the version that Strands gives the service from an application's own.
    "strands": Setup("strands", ALL, output_tool="Trip", release="1.70.0"),
    "adk": Setup("adk", content=False, differences=ADK_UNSEEN, **ADK),
    "adk-content": Setup("adk", environment=ADK_CONTENT, differences=OWN_SESSION, **ADK),
    "vercel-6": Setup("vercel_6", ALL, differences=NEVER_SENT | UNMARKED_WAIT),
    "vercel-7": Setup("vercel_7", ALL, differences=NEVER_SENT),
    "crewai": Setup("crewai", BASIC),
    "crewai-alone": Setup("crewai", {"healthy"}, ("alone",), differences=NO_MODEL_CALLS),
    "llamaindex": Setup("llamaindex", BASIC, differences=GUESSED),
    "agent-framework": Setup("agent_framework", BASIC, content=False, differences=NO_CONTENT),
    "agent-framework-content": Setup("agent_framework", BASIC, ("content",)),
    "smolagents": Setup("smolagents", BASIC, answer_tool="final_answer", differences=GUESSED),
    "agno": Setup("agno", BASIC),
    "langchain-js": Setup("langchain_js", BASIC, differences=ABANDONED),
    "mastra": Setup("mastra", BASIC, differences=NO_MESSAGES),
    "mastra-release": Setup("mastra", {"healthy"}, ("2.4.0",), release="2.4.0", differences=NO_MESSAGES),
    "litellm": Setup("litellm", BASIC, environment={"USE_OTEL_LITELLM_REQUEST_SPAN": "true"}),
    "litellm-async": Setup("litellm", BASIC, ("async",), environment={"USE_OTEL_LITELLM_REQUEST_SPAN": "true"}),
}
