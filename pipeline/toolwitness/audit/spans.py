"""The tree of a conversation's spans, from which a span learns whose it is."""

from toolwitness.events.order import Order
from toolwitness.subjects.facts import Origin, SpanNode

_NODE_BYTES = 800  # with its role, and its places in the ledger's tables
_DEEPEST = 64  # how many spans up it looks


class SpanTree:
    """A span ends, and so arrives, after those inside it. The tree says which facts each new span may change."""

    def __init__(self) -> None:
        self._nodes: dict[str, SpanNode] = {}
        # By a span that has not come: the earliest fact that looked for it, and the earliest that had no agent yet.
        self._sought: dict[str, Order] = {}
        self._sought_for_agent: dict[str, Order] = {}
        self._sought_by_error: dict[str, Order] = {}  # and the earliest error directly inside it

    @property
    def memory(self) -> int:
        return _NODE_BYTES * len(self._nodes)

    def add(self, span: str, node: SpanNode) -> Order | None:
        """Returns the order from which facts have to be folded again, if any do."""
        self._nodes[span] = node
        sought, for_agent = self._sought.pop(span, None), self._sought_for_agent.pop(span, None)
        role, parent, by_error = node.role, node.parent, self._sought_by_error.pop(span, None)
        if role.kind in ("model", "tool") or parent in self._nodes:
            return sought
        # It can only give a name, or catch an error. Whatever else they looked for is further up.
        if parent and sought:
            _lower(self._sought, parent, sought)
        if parent and for_agent and not role.agent:
            _lower(self._sought_for_agent, parent, for_agent)
        return min(filter(None, (by_error, for_agent if role.agent else None)), default=None)

    def place(self, origin: Origin, node: SpanNode) -> None:
        """Set the agent of a fact, and what its span lies inside, from the spans that are known."""
        role, above = node.role, node.parent
        agent, outer_call, inside_tool, is_direct = role.agent, None, None, True
        for _ in range(_DEEPEST):
            if above is None:
                break
            if (ancestor := self._nodes.get(above)) is None:
                _lower(self._sought, above, origin.order)
                if agent is None:
                    _lower(self._sought_for_agent, above, origin.order)
                break
            outer = ancestor.role
            agent = agent or outer.agent
            if outer.kind == role.kind and is_direct and (role.kind == "model" or _is_same_run(node, ancestor)):
                outer_call = above
            elif outer.kind != "step":
                is_direct = False
                inside_tool = inside_tool or outer.tool
            if agent and inside_tool:
                break
            above = ancestor.parent
        node.is_outermost = node.parent not in self._nodes
        if role.error and node.parent and node.is_outermost:
            _lower(self._sought_by_error, node.parent, origin.order)
        origin.agent, node.inside_tool, node.outer_call = agent or role.service, inside_tool, outer_call


def _is_same_run(inner: SpanNode, outer: SpanNode) -> bool:
    """For a tool's span inside another. An MCP client may know a tool by its server's prefix and its name."""
    name, outer_name = inner.role.tool, outer.role.tool
    if not (name and outer_name):
        return False
    is_prefixed = outer_name.endswith(name) and not inner.role.has_call_id
    return is_prefixed or (name == outer_name and inner.role.scope != outer.role.scope)


def _lower(table: dict[str, Order], span: str, order: Order) -> None:
    table[span] = min(order, table.get(span, order))
