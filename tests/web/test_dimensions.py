"""The shared filters in the API and on the pages, and the page that compares releases."""

from tests import builders as b
from tests.releases import release
from tests.web.sites import visiting
from toolwitness.audit.auditor import Auditor
from toolwitness.cli.commands import findings
from toolwitness.findings.policy import Policy
from toolwitness.store.reads.filters import FILTERS
from toolwitness.store.writes.audit_store import ClickHouseAuditStore
from toolwitness.web.selection import Selection


def test_commands_and_addresses_have_the_same_filters():
    assert Selection.of({"tool": "t", "label": "a=b"}).to_filter(0).labels == (("a", "b"),)
    assert {each.name for each in findings.command.params} >= FILTERS.keys()


@visiting()
async def test_dimensions_filter_the_api_and_the_pages(client, database):
    assert "No finding names a release" in await (await client.get("/compare")).text()
    events = release("v1", 20, 1) + release("v2<b>", 20, 18, plan="free", city="부산")
    Auditor(ClickHouseAuditStore(database), Policy()).audit(b.records_of(events), imported=True)
    query = [
        ("release", "v2<b>"),
        ("user", "u1"),
        ("label", "plan=free"),
        ("label", "city=부산"),
        ("from", "2001-01-01"),
    ]
    listed = await (await client.get("/api/v1/findings", params=query)).json()
    assert listed["total"] == 9
    assert 'class="figure">9<' in await (await client.get("/queue", params=query)).text()
    assert (await (await client.get("/api/v1/findings?to=2001-01-01")).json())["total"] == 0
    assert (await client.get("/queue?label=plan")).status == 400
    page = await (await client.get(f"/findings/{listed['findings'][0]['id']}", params=query)).text()
    assert "9 left in this list" in page
    assert "v2&lt;b&gt;</a>" in page
    assert "v2&lt;b&gt; is worse than v1" in await (await client.get("/compare")).text()
    assert (await client.get("/compare?a=v0")).status == 400
