"""Traces in which only some spans name their conversation."""

from copy import deepcopy

from tests.readers.otlp import spans as s
from toolwitness.audit.offline import judge_all
from toolwitness.audit.traces import filed
from toolwitness.events.record import LINK
from toolwitness.findings.policy import Policy


def _read(span, parent, trace):
    [record] = s.read(s.export(span | {"traceId": trace} | ({"parentSpanId": f"{parent:016x}"} if parent else {})))
    return record


def model(n, conversation=None, *, parent=0, trace=s.TRACE, history=(s.ASK,), reply=None):
    return _read(s.chat(n, list(history), reply, {"session.id": conversation}), parent, trace)


def tool(n, *, parent=0, trace=s.TRACE, result="At nine."):
    return _read(s.tool(n, f"c{n}", {"gen_ai.tool.call.result": result}), parent, trace)


def link(n, conversation, *, parent=0, trace=s.TRACE):
    record = model(n, conversation, parent=parent, trace=trace)
    record.type, record.events = LINK, ()
    return record


def with_sub_agent(main="main", sub="sub", trace=s.TRACE, secret="Forty euros."):
    """Span 4 runs a sub-agent with a conversation of its own. Spans 1 and 5 are the agents', and are not sent."""
    return [
        model(2, main, parent=1, trace=trace, reply=s.calls("c3", "c4")),
        tool(3, parent=1, trace=trace),
        tool(4, parent=1, trace=trace),
        model(6, sub, parent=5, trace=trace, reply=s.calls("c7")),
        tool(7, parent=5, trace=trace, result=secret),
        tool(8, parent=7, trace=trace, result=secret * 500),
    ]


def at_random(rng, trace):
    records = []
    for n in range(1, rng.randint(3, 9)):
        place = {"parent": rng.randrange(n), "trace": trace}
        name = rng.choice(["a", "b", "c"])
        broken = [s.ASK, s.calls(f"lost{n}"), s.ASK]
        kinds = [tool(n, **place), model(n, history=broken, **place), model(n, name, **place), link(n, name, **place)]
        records += rng.choices(kinds, [3, 2, 2, 1])
    return records


def homes(records):
    return sorted((record.conversation, record.id) for record in filed(deepcopy(records)))


def findings(records):
    return sorted(judge_all(deepcopy(records), Policy()), key=lambda finding: finding.id)
