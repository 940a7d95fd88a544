"""The problems' pages and API, without a browser."""

import re
from html import unescape

from tests import builders as b
from tests.store.problems import BROKEN, broken_call, store_events
from tests.web.sites import csrf_of, visiting
from tests.web.test_lists import left, text_of
from toolwitness.audit.auditor import wall_clock
from toolwitness.events.times import HOUR, to_rfc3339

API = f"/api/v1/problems/{BROKEN}"


def three_broken_calls(database):
    releases = enumerate(["1.0", "1.0", "1.1"])
    store_events(database, [broken_call(f"c{n}", wall_clock() - HOUR, release=name) for n, name in releases])


async def json_of(client, address):
    return await (await client.get(address)).json()


@visiting()
async def test_a_muted_problem_leaves_the_queue_but_is_counted_and_can_be_found(client, database):
    three_broken_calls(database)
    form = {"csrf": await csrf_of(client), "status": "muted", "until": "2099-01-01", "note": "<b>Known</b>"}
    page = await (await client.post(f"/problems/{BROKEN}/statuses", data=form)).text()
    assert "01 Jan 2099" in page and "&lt;b&gt;Known" in page
    overview, queue = await text_of(client, "/"), await text_of(client, "/queue")
    assert re.search(r'id="backlog"[^>]*>0<', overview) and re.search(r'id="total-blocked"[^>]*>3<', overview)
    assert "1 muted, with 3 findings" in overview
    assert await left(client) == 0
    for page in (overview, queue):
        assert await left(client, unescape(re.search(r'id="muted" href="([^"]+)"', page)[1])) == 3
    assert await left(client, f"/queue?problem={BROKEN}") == 3


@visiting()
async def test_the_queue_counts_the_muted_that_its_filters_choose_however_many_groups(client, database, monkeypatch):
    three_broken_calls(database)
    await client.post(f"{API}/statuses", json={"status": "muted"})
    for most in (2000, 1):
        monkeypatch.setattr("toolwitness.web.pages.queue.MAX_GROUPS", most)
        for filters, muted in {"": ["3"], "release=1.0": ["2"], "check=size": [], "muted=no": []}.items():
            assert re.findall(r'id="muted"[^>]*>(\d+)', await text_of(client, f"/queue?{filters}")) == muted


@visiting()
async def test_each_figure_of_a_problem_and_of_a_reason_is_the_length_of_its_list(client, database):
    three_broken_calls(database)
    await client.post(f"{API}/statuses", json={"status": "muted"})
    for address in (f"/problems/{BROKEN[:6]}", f"/problems/{BROKEN}?release=1.0", "/reasons"):
        links = re.findall(r'href="(/queue\?[^"]*)">(?:All |Review )?(\d+) ?<', await text_of(client, address))
        assert len(links) >= 2
        assert [await left(client, unescape(link)) for link, _ in links] == [int(figure) for _, figure in links]


@visiting()
async def test_the_api_lists_filters_and_records(client, database):
    three_broken_calls(database)
    response = await client.post(f"{API}/statuses", json={"status": "fixed", "note": "Done.", "reviewer": "bot"})
    assert (response.status, (change := await response.json())["changed_by"]) == (201, "bot")
    assert (await json_of(client, API))["statuses"] == [change]
    [problem] = (await json_of(client, "/api/v1/problems?status=fixed&release=1.0"))["problems"]
    assert (problem["id"], problem["findings"]) == (BROKEN, 2)
    for body in ({"status": "regressed"}, {"status": "fixed", "until": "7d"}, {"status": "muted", "until": "soon"}):
        assert (await client.post(f"{API}/statuses", json=body)).status == 400
    for address, status in [("?staus=open", 400), ("?status=done", 400), ("/0000", 404)]:
        assert (await client.get(f"/api/v1/problems{address}")).status == status


@visiting()
async def test_a_status_is_not_taken_from_a_form_without_its_token(client, database):
    three_broken_calls(database)
    assert (await client.post(f"/problems/{BROKEN}/statuses", data={"status": "muted"})).status == 403
    assert (await json_of(client, API))["status"] == "open"


@visiting()
async def test_a_release_from_before_the_fix_does_not_bring_a_problem_back(client, database):
    def ran(release, hours):
        [event] = b.events_of([b.own_check("passed", labels={"release": release})], f"ran {release}")
        return event | {"time": to_rfc3339(wall_clock() - hours * HOUR)}

    earlier = [
        ran("1.0", 1),
        ran("spring", 5),
        ran("1.2", 1),
        broken_call("seen", wall_clock() - 2 * HOUR, release="1.1"),
    ]
    store_events(database, earlier)
    await client.post(f"{API}/statuses", json={"status": "fixed"})
    for release, status in ("1.0", "fixed"), ("spring", "fixed"), ("v0.9", "fixed"), ("1.2", "regressed"):
        store_events(database, [broken_call(release, wall_clock() + 1000, release=release)])
        assert (await json_of(client, API))["status"] == status


@visiting()
async def test_problems_are_sorted_as_asked(client, database):
    def blocks(tool, conversations, each, hours):
        calls = [
            b.call(f"c{n}", tool=tool, arguments=b.CUT_ARGUMENTS, time=b.START + hours * 3600) for n in range(each)
        ]
        return [event for n in range(conversations) for event in b.events_of(calls, f"{tool}{n}")]

    store_events(database, [*blocks("wide", 3, 1, 0), *blocks("deep", 1, 5, 1), *blocks("late", 1, 1, 2)])
    for order, tool in {"conversations": "wide", "findings": "deep", "recency": "late"}.items():
        assert (await json_of(client, f"/api/v1/problems?check=arguments&sort={order}"))["problems"][0]["tool"] == tool
    assert (await client.get("/problems?sort=colour")).status == 400
