"""The tools. Their docstrings are what the assistant reads."""

from typing import Annotated, Any, Literal

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from toolwitness import __version__
from toolwitness.errors import UserError
from toolwitness.mcp import sources
from toolwitness.mcp.answers import NOTICE, as_data
from toolwitness.mcp.sources import Question, Respondent

_INSTRUCTIONS = f"""toolwitness is the audit trail of LLM agents. Each step is judged blocked, passed or unobservable.
To fix an agent: list_problems, then list_findings of one problem, then read_finding, which says what to do.
In every answer, {NOTICE}"""
_IN_A_LIST = ("id", "time", "conversation", "verdict", "check", "reason", "enforced", "agent", "tool", "message")

FindingId = Annotated[str, Field(pattern="^[0-9a-fA-F]{4,32}$", description="A finding's id, or its first characters")]
Since = Annotated[str | None, Field(description="A time, a date, or an age such as 2h or 7d")]
Limit = Annotated[int, Field(ge=1, le=50)]


def server_on(source: Respondent) -> MCPServer:
    server = MCPServer("toolwitness", instructions=_INSTRUCTIONS, version=__version__, log_level="WARNING")
    tool = server.tool(annotations=ToolAnnotations(read_only_hint=True, open_world_hint=False), structured_output=False)

    def ask(question: Question, **given: object) -> Any:
        try:
            return source.ask(question, {name: str(value) for name, value in given.items() if value})
        except UserError as error:
            raise ToolError(str(error)) from None

    @tool
    def list_problems(
        agent: str | None = None,
        tool: str | None = None,
        environment: str | None = None,
        release: str | None = None,
        since: Since = None,
        status: Literal["open", "acknowledged", "fixed", "regressed", "muted"] | None = None,
        sort: Literal["harm", "conversations", "findings", "cost", "recency"] = "harm",
        limit: Limit = 10,
    ) -> str:
        """List what keeps going wrong, each with its remedy (`action`) and its cost in US dollars."""
        whose = {"agent": agent, "tool": tool, "environment": environment, "release": release}
        found = ask(sources.PROBLEMS, **whose, since=since, status=status, sort=sort)
        return as_data(found | {"problems": found["problems"][:limit]})

    @tool
    def list_findings(
        problem: str | None = None,
        conversation: str | None = None,
        verdict: Literal["blocked", "unobservable", "passed", "any"] | None = None,
        since: Since = None,
        limit: Limit = 10,
    ) -> str:
        """List findings, the newest first: all of a problem's, by its id, or else the blocks."""
        verdict = verdict or ("any" if problem else "blocked")
        whose = {"problem": problem, "conversation": conversation}
        found = ask(sources.FINDINGS, **whose, verdict=verdict, review="any", since=since, limit=limit)
        listed = [{name: each[name] for name in _IN_A_LIST} for each in found["findings"]]
        return as_data({"total": found["total"], "findings": listed})

    @tool
    def read_finding(id: FindingId) -> str:
        """Read a finding with its evidence, its causes and effects, what to do, and the transcript around it."""
        return as_data(ask(sources.EXPLANATION, id=id))

    @tool
    def read_transcript(
        conversation: Annotated[str, Field(min_length=1)], start: Annotated[int, Field(ge=1)] = 1
    ) -> str:
        """Read a conversation from its event number `start`. `next_from` is where the next part starts."""
        return as_data(ask(sources.TRANSCRIPT, conversation=conversation, **{"from": start}))

    @tool
    def search(text: str, agent: str | None = None, since: Since = None, limit: Limit = 10) -> str:
        """Find conversations by words that stand in one message, or by a conversation, call, trace or user id."""
        found = ask(sources.SEARCH, q=text, agent=agent, since=since)
        hits = found["conversations"]
        return as_data({"conversations": hits[:limit], "has_more": len(hits) > limit, "notice": found["notice"]})

    @tool
    def get_repair(id: FindingId) -> str:
        """Get the edits and the JSON Patch that would mend a finding's history. Nothing is changed."""
        return as_data(ask(sources.REPAIR, id=id))

    return server
