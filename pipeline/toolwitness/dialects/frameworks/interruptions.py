"""How frameworks say that a call or a run was paused, denied or cancelled. None of these is a failure."""

import re

_TYPE = r"(?:\w+\.)*"  # an exception's module
_PAUSE = re.compile(
    rf"{_TYPE}(?:GraphInterrupt|NodeInterrupt|ApprovalRequired|CallDeferred|InterruptException|WorkflowInterrupt)\b"
)
_CANCELLATION = re.compile(
    rf"{_TYPE}(?:CancelledError|KeyboardInterrupt|GeneratorExit|AbortError|ResponseAborted|RunCancelled|ParentCommand"
    r"|GraphBubbleUp|GraphDrained)\b|\w+ span cancelled|(?:Error: )?Th(?:is|e) operation was aborted|cancell?ed\Z"
)
_AWAITING = re.compile(r'(?:\{"error": ?")?This tool call requires confirmation')  # Google's ADK
_DENIAL = re.compile(
    r'(?:\{"error": ?")?This tool call is rejected'  # Google's ADK
    r"|The tool call was denied\."  # Pydantic AI
    r"|User rejected the tool call for "  # LangChain
    r"|Tool execution (?:was not approved|rejected)"  # OpenAI Agents
    r'|Tool (?:call )?execution denied|\{"type": ?"execution-denied"|\{"denied": ?true'  # the Vercel AI SDK
    r"|[Tt]ool cancelled by (?:hook|user)"  # Strands
    r"|The user doesn't want to proceed with this tool use"  # Claude Code
)


def is_pause(error: str) -> bool:
    return _PAUSE.match(error) is not None


def is_cancellation(error: str) -> bool:
    return _CANCELLATION.match(error) is not None


def awaits_approval(result: str) -> bool:
    """Whether this is the note that a framework gives in place of a result while it asks a person."""
    return _AWAITING.match(result) is not None


def is_denial(result: str) -> bool:
    return _DENIAL.match(result) is not None
