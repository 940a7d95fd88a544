"""The tree of a conversation's spans, from which a span learns whose it is."""

from typing import Literal, get_args

from toolwitness.events.order import Order
from toolwitness.subjects.facts import Origin, SpanNode

_NODE_BYTES = 800  # with its role, and its places in the ledger's tables
_Wanted = Literal["call", "agent", "user", "catcher"]

_WANTED: tuple[_Wanted, ...] = get_args(_Wanted)
_DEEPEST = 64  # how many spans up it looks


class SpanTree:
    """A span ends, and so arrives, after those inside it. The tree says which facts each new span may change."""

    def __init__(self) -> None:
        self._nodes: dict[str, SpanNode] = {}
        # By a span that has not come and what was wanted of it: the earliest fact that looked for it.
        self._sought: dict[tuple[str, _Wanted], Order] = {}

    @property
    def memory(self) -> int:
        return _NODE_BYTES * len(self._nodes)

    def add(self, span: str, node: SpanNode) -> Order | None:
        """Returns the order from which facts have to be folded again, if any do."""
        self._nodes[span] = node
        role, parent, changed = node.role, node.parent, []
        answers = {"agent": role.agent, "user": role.dimensions.user, "catcher": True}
        for wanted in _WANTED:
            if order := self._sought.pop((span, wanted), None):
                if answers.get(wanted) or role.kind in ("model", "tool") or parent in self._nodes:
                    changed.append(order)
                elif parent:  # what it looked for is further up
                    self._seek(parent, wanted, order)
        return min(changed, default=None)

    def place(self, origin: Origin, node: SpanNode) -> None:
        """Set the agent and the user of a fact, and what its span lies inside, from the spans that are known."""
        role, above = node.role, node.parent
        agent, user, outer_call, inside_tool, is_direct = role.agent, role.dimensions.user, None, None, True
        for _ in range(_DEEPEST):
            if above is None or (ancestor := self._nodes.get(above)) is None:
                break
            outer = ancestor.role
            agent, user = agent or outer.agent, user or outer.dimensions.user
            if outer.kind == role.kind and is_direct and (role.kind == "model" or _is_same_run(node, ancestor)):
                outer_call = above
            elif outer.kind != "step":
                is_direct = False
                inside_tool = inside_tool or outer.tool
            above = ancestor.parent
        node.inside_tool, node.outer_call, node.is_outermost = inside_tool, outer_call, node.parent not in self._nodes
        origin.agent, origin.dimensions = agent or role.service, role.dimensions
        if user != role.dimensions.user:
            origin.dimensions = role.dimensions._replace(user=user)
        if above:
            known = inside_tool, agent, user, not (role.error and node.is_outermost)
            for wanted, answer in zip(_WANTED, known, strict=True):
                if not answer:
                    self._seek(above, wanted, origin.order)

    def _seek(self, span: str, wanted: _Wanted, order: Order) -> None:
        self._sought[span, wanted] = min(order, self._sought.get((span, wanted), order))


def _is_same_run(inner: SpanNode, outer: SpanNode) -> bool:
    """For a tool's span inside another. An MCP client may know a tool by its server's prefix and its name."""
    name, outer_name = inner.role.tool, outer.role.tool
    if not (name and outer_name):
        return False
    is_prefixed = outer_name.endswith(name) and not inner.role.has_call_id
    return is_prefixed or (name == outer_name and inner.role.scope != outer.role.scope)
