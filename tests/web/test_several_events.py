"""The pages on originals that hold several events."""

import re

import pytest

from tests.readers.logs import writing
from tests.readers.otlp import spans
from tests.web.sites import visiting
from toolwitness.audit.auditor import Auditor
from toolwitness.findings.policy import Policy
from toolwitness.store import Store
from toolwitness.store.reads.filters import FindingFilter
from toolwitness.store.reads.findings import select_findings


@visiting()
async def test_every_event_of_a_span_and_of_a_line_is_shown(client, database):
    records = spans.read(spans.export(spans.tool(1, "c1", {"gen_ai.tool.call.result": "At nine. " * 50})))
    records += writing.read([writing.calls("a", None, "m1", "first", "second")])
    Auditor(Store.on(database).audit, Policy(cap=10)).audit(records, imported=True)

    async def page(address):
        return await (await client.get(address)).text()

    assert "At nine." in await page(f"/conversation?name={spans.TRACE}")
    [oversize] = select_findings(database, FindingFilter(checks=["size"]))
    assert "At nine." in await page(f"/findings/{oversize.id}")
    logged = await page("/conversation?name=s1")
    assert all(word in logged for word in ("<code>first</code>", "<code>second</code>", "Model call"))


@pytest.mark.parametrize(("name", "title"), [("researcher", "researcher"), (None, "thread harbour/planner/ferries")])
@visiting()
async def test_the_spans_of_a_sub_agent_are_set_apart(client, database, name, title):
    def says(role, text):
        return {"role": role, "parts": [{"type": "text", "content": text}]}

    outer, inner = says("user", "Plan a trip."), says("user", "Find a ferry.")
    trace = [
        spans.agent(1, "planner", 30),
        spans.chat(2, [outer], spans.calls("outer"), inside=1),
        spans.tool(3, "outer", inside=1),
        spans.agent(4, name, 15, inside=3),
        spans.chat(5, [inner], spans.calls("inner"), inside=4),
        spans.tool(6, "inner", inside=4),
        spans.chat(7, [inner, spans.calls("inner"), spans.answer("inner")], says("assistant", "Found."), inside=4),
        spans.chat(20, [outer, spans.calls("outer"), spans.answer("outer")], says("assistant", "Done."), inside=1),
    ]
    Auditor(Store.on(database).audit, Policy()).audit(spans.read(spans.export(*trace)), imported=True)
    page = await (await client.get(f"/conversation?name={spans.TRACE}")).text()
    [(shown, framed)] = re.findall(r'<li class="thread"><p>↳ (.*?)</p>(.*?)</ol></li>', page, re.DOTALL)
    assert shown == title
    assert [text in framed for text in ("Plan a trip.", "Find a ferry.", "Found.", "Done.")] == [
        False,
        True,
        True,
        False,
    ]
