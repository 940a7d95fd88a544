from msgspec.structs import replace

from tests.store.reviewed import store_blocks
from tests.web.sites import visiting
from toolwitness.audit.auditor import Auditor
from toolwitness.findings.policy import Policy
from toolwitness.readers.records import read_record
from toolwitness.store import Store
from toolwitness.store.reads.reviews import reviews_of
from toolwitness.store.writes.reviews import add_reviews

FINDINGS = "/api/v1/findings"


async def get(client, path):
    return await (await client.get(path)).json()


async def review(client, finding, headers=None, **body):
    return await client.post(f"{FINDINGS}/{finding.id}/reviews", json={"decision": "correct"} | body, headers=headers)


@visiting()
async def test_paging_skips_nothing_while_the_backlog_is_being_decided(client, database):
    blocks = {finding.id: finding for finding in store_blocks(database, 5)}
    onward, totals = f"{FINDINGS}?limit=2", []
    while onward:
        page = await get(client, onward)
        onward, totals = page["next"], [*totals, page["total"]]
        for each in page["findings"]:
            await review(client, blocks.pop(each["id"]))
    assert (totals, blocks) == ([5, 3, 1], {})
    assert (await get(client, f"{FINDINGS}?review=correct&tool=search"))["total"] == 5
    assert (await get(client, f"{FINDINGS}?review=any&tool=' OR 1=1 --"))["total"] == 0


@visiting()
async def test_a_finding_comes_with_its_reviews_and_their_outcome(client, database):
    [finding] = store_blocks(database, 1)
    assert (await review(client, finding, reviewer="a", note="맞음", reason=finding.reason)).status == 201
    await review(client, finding, reviewer="b", decision="incorrect")
    told = await get(client, f"{FINDINGS}/{finding.id}")
    assert told["outcome"] == "disputed"
    assert [(each["reviewer"], each["note"]) for each in told["reviews"]] == [("a", "맞음"), ("b", "")]


@visiting()
async def test_a_review_that_is_malformed_or_out_of_date_records_nothing(client, database):
    [finding] = store_blocks(database, 1)
    for body in {"decision": "yes"}, {"decision": []}, {"note": 1}, {"notes": ""}, {"note": "x" * 10_001}:
        assert (await review(client, finding, **body)).status == 400
    for body in {"verdict": "passed"}, {"reason": "other"}:
        assert (await review(client, finding, **body)).status == 409
    assert (await review(client, finding, {"Content-Type": "text/plain"})).status == 415
    assert (await review(client, finding, {"Origin": "https://site.example"})).status == 403
    assert reviews_of(database, [finding]) == {}


@visiting()
async def test_a_withdrawn_finding_is_told_from_an_unknown_one(client, database):
    gone = replace(store_blocks(database, 1)[0], id="0" * 32)
    assert (await client.get(f"{FINDINGS}/{gone.id}")).status == 404
    add_reviews(database, [gone], reviewer="a", decision="correct", note="", now=1)
    assert (await client.get(f"{FINDINGS}/{gone.id}")).status == 410
    assert (await review(client, gone)).status == 409


@visiting()
async def test_a_filter_that_cannot_be_followed_is_refused(client, database):
    for query in "sql=SELECT 1", "tool=a&tool=b", "limit=0", "limit=1001", "limit=x", "after=x", "review=x", "since=x":
        assert (await client.get(f"{FINDINGS}?{query}")).status == 400


@visiting(tokens={"a": "a" * 20})
async def test_the_tokens_name_is_recorded(client, database):
    [finding], token = store_blocks(database, 1), {"Authorization": f"Bearer {'a' * 20}"}
    assert (await review(client, finding)).status == 401
    assert (await review(client, finding, token, reviewer="b")).status == 403
    await review(client, finding, token)
    assert [each.reviewer for each in reviews_of(database, [finding])[finding.id]] == ["a"]


@visiting()
async def test_an_original_is_downloaded_exactly(client, database):
    record = read_record(b"<script>\xff\x00 </script>", "test", 0)
    Auditor(Store.on(database).audit, Policy()).audit([record], imported=True)
    names = {"conversation": record.conversation, "digest": record.digest.hex()}
    answer = await client.get("/api/v1/originals", params=names)
    assert (await answer.read(), answer.content_type) == (record.original, "application/octet-stream")
    assert answer.content_disposition.type == "attachment"
    assert (await client.get("/api/v1/originals", params=names | {"conversation": "other"})).status == 404
