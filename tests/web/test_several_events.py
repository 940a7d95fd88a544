"""The pages on originals that hold several events."""

from tests.readers.logs import writing
from tests.readers.otlp import spans
from tests.web.sites import visiting
from toolwitness.audit.auditor import Auditor
from toolwitness.findings.policy import Policy
from toolwitness.store import Store
from toolwitness.store.queries import FindingFilter, select_findings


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
