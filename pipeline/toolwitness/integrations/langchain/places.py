"""Where in a conversation a LangChain run stands."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self
from uuid import UUID

from toolwitness.recorder.events import Envelope

_CONVERSATION_KEYS = ("thread_id", "session_id", "conversation_id")


@dataclass(frozen=True, slots=True)
class RunLocation:
    conversation: str
    agent: str | None = None
    thread: str | None = None
    labels: Mapping[str, Any] | None = None
    task: str | None = None  # LangGraph's name for one run of one node
    node: str | None = None  # the node that a graph begun here would be the inside of

    @classmethod
    def outermost(cls, context: Envelope, run_id: UUID) -> Self:
        conversation = str(context["conversation"])
        if conversation.startswith("unnamed-"):  # the recorder's catch-all, which would mix every run of the process
            conversation = str(run_id)
        return cls(conversation, context.get("agent"), context.get("thread"), context.get("labels"))

    def child(self, metadata: Mapping[str, Any]) -> Self:
        """The place of a run that begins here."""
        named = (str(metadata[key]) for key in _CONVERSATION_KEYS if metadata.get(key) not in (None, ""))
        place = replace(self, conversation=next(named, self.conversation))
        if (task := metadata.get("langgraph_checkpoint_ns")) and task != self.task:
            place = replace(place.branch(self.node) if self.node else place, task=task, node=_node(metadata))
        return replace(place, agent=metadata.get("lc_agent_name") or self.agent)

    def branch(self, name: str) -> Self:
        """A history of its own: that of a subgraph, or of whatever a tool runs."""
        return replace(self, thread=f"{self.thread}/{name}" if self.thread else name, node=None)

    @property
    def thread_key(self) -> tuple[str, str | None]:
        """What call ids are unique within."""
        return self.conversation, self.thread or self.agent

    @property
    def envelope(self) -> Envelope:
        return {"conversation": self.conversation, "agent": self.agent, "thread": self.thread, "labels": self.labels}


def _node(metadata: Mapping[str, Any]) -> str:
    """The same in every turn, so that a subgraph's history goes on; but each `Send` to a node has its own."""
    name, path = str(metadata.get("langgraph_node")), list(metadata.get("langgraph_path") or ())
    return f"{name}:{path[1]}" if len(path) > 1 and path[0] == "__pregel_push" else name
