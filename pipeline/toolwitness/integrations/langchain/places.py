"""The conversation, agent and thread that a LangChain run belongs to."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self
from uuid import UUID

from toolwitness.recorder.events import Envelope

_CONVERSATION_KEYS = ("thread_id", "session_id", "conversation_id")
_DIMENSION_KEYS = {"user_id": "user", "user": "user", "release": "release", "environment": "environment"}


@dataclass(frozen=True, slots=True)
class RunLocation:
    conversation: str
    agent: str | None = None
    thread: str | None = None
    labels: Mapping[str, Any] | None = None
    task: str | None = None  # LangGraph's name for one run of one node
    node: str | None = None  # the enclosing node; a subgraph that starts here gets a thread named after it

    @classmethod
    def outermost(cls, context: Envelope, run_id: UUID) -> Self:
        conversation = str(context["conversation"])
        if conversation.startswith("unnamed-"):  # the recorder's catch-all, which would mix every run of the process
            conversation = str(run_id)
        return cls(conversation, context.get("agent"), context.get("thread"), context.get("labels"))

    def child(self, metadata: Mapping[str, Any]) -> Self:
        """Return the location of a run that starts inside this one."""
        named = (str(metadata[key]) for key in _CONVERSATION_KEYS if metadata.get(key) not in (None, ""))
        place = replace(self, conversation=next(named, self.conversation))
        given = {label: metadata[key] for key, label in _DIMENSION_KEYS.items() if metadata.get(key) not in (None, "")}
        if given := {label: str(value) for label, value in given.items() if isinstance(value, str | int | UUID)}:
            place = replace(place, labels={**(self.labels or {}), **given})
        if (task := metadata.get("langgraph_checkpoint_ns")) and task != self.task:
            place = replace(place.branch(self.node) if self.node else place, task=task, node=_node(metadata))
        return replace(place, agent=metadata.get("lc_agent_name") or self.agent)

    def branch(self, name: str) -> Self:
        """Return a location with a thread of its own, for a subgraph or for whatever a tool runs."""
        return replace(self, thread=f"{self.thread}/{name}" if self.thread else name, node=None)

    @property
    def thread_key(self) -> tuple[str, str | None]:
        """The conversation and thread, within which call ids are unique."""
        return self.conversation, self.thread or self.agent

    @property
    def envelope(self) -> Envelope:
        return {"conversation": self.conversation, "agent": self.agent, "thread": self.thread, "labels": self.labels}


def _node(metadata: Mapping[str, Any]) -> str:
    """Name a node's thread. The name is the same in every turn, so a subgraph's history continues.

    Each `Send` to a node gets a name of its own.
    """
    name, path = str(metadata.get("langgraph_node")), list(metadata.get("langgraph_path") or ())
    return f"{name}:{path[1]}" if len(path) > 1 and path[0] == "__pregel_push" else name
