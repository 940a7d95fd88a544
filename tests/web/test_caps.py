from tests import builders as b
from tests.store.problems import store_events
from tests.web.sites import visiting
from toolwitness.audit.auditor import wall_clock
from toolwitness.events.times import to_rfc3339
from toolwitness.findings.caps import LEAST_REVIEWS
from toolwitness.store.reads.filters import FindingFilter
from toolwitness.store.reads.findings import select_findings
from toolwitness.store.writes.reviews import add_reviews
from toolwitness.store.writes.statuses import set_status


@visiting()
async def test_the_reviews_of_a_muted_problem_still_suggest_a_cap(client, database):
    now = wall_clock()
    for number in range(LEAST_REVIEWS):
        events = b.events_of([b.call(), b.result(tokens=60_000)], f"big-{number}")
        store_events(database, [each | {"time": to_rfc3339(now)} for each in events])
    blocks = list(select_findings(database, FindingFilter(verdicts=["blocked"], checks=["size"])))
    add_reviews(database, blocks, reviewer="a", decision="incorrect", note="", now=now)
    before = await (await client.get("/caps")).text()
    assert "tool_caps" in before
    set_status(database, blocks[0].problem, "muted", by="a", now=now)
    after = await (await client.get("/caps")).text()
    assert after.partition("<main")[2] == before.partition("<main")[2]
