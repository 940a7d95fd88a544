"""The overview, the queue and the decision form, without a browser."""

import re
from html import unescape

import pytest

from tests import builders as b
from tests.web.sites import csrf_of, visiting
from toolwitness.audit.auditor import Auditor, wall_clock
from toolwitness.demo import load_week
from toolwitness.findings.policy import Policy
from toolwitness.store import Store


def load(database, *steps, conversation="trip"):
    Auditor(Store.on(database).audit, Policy()).audit(b.records_of(b.events_of(steps, conversation)), imported=True)


def broken_calls(database, count, conversation="trip"):
    load(database, *(b.call(f"c{n}", arguments=b.CUT_ARGUMENTS) for n in range(count)), conversation=conversation)


async def text_of(client, address):
    response = await client.get(address)
    assert response.status == 200, await response.text()
    return await response.text()


async def left(client, address="/queue"):
    return int(re.search(r'id="left"[^>]*>([\d,]+)<', await text_of(client, address))[1].replace(",", ""))


def marks(page):
    return re.findall(r'name="seen" value="([^"]+)"', page)


async def decide(client, fields, address="/decisions", decision="correct"):
    form = [("csrf", await csrf_of(client)), ("decision", decision), *fields]
    return await client.post(address, data=form, allow_redirects=False)


@visiting()
async def test_an_empty_store_says_how_to_begin(client, database):
    assert "/v1/events" in await text_of(client, "/")
    assert "Nothing has been judged yet" in await text_of(client, "/queue")


@pytest.mark.system
@visiting()
async def test_each_figure_of_the_overview_is_the_length_of_the_list_that_it_links_to(client, database):
    load_week(Store.on(database).audit, wall_clock())
    await decide(client, [("seen", mark) for mark in marks(await text_of(client, "/queue"))[:9]])
    page = await text_of(client, "/")
    links = re.findall(
        r'href="(/queue[^"]*)"[^>]*>(?:<span>[^<]*</span>)?(?:<b [^>]*>|<title>)?([\d,]+)(?:<| from)', page
    )
    assert len(links) > 200
    for address, figure in links[::5]:
        assert await left(client, unescape(address)) == int(figure.replace(",", "")), address


@visiting()
async def test_a_tools_error_rate_leaves_out_unknown_outcomes_and_links_to_its_calls(client, database):
    results = [b.result("a"), b.result("b"), b.result("c"), b.result("d", content="No port.", is_error=True)]
    load(database, *(b.call(name, tool="<tides>") for name in "abcdef"), *results, b.call("g"))
    row = (await text_of(client, "/")).partition("<td>&lt;tides&gt;</td>")[2].partition("</tr>")[0]
    links = re.findall(r'href="([^"]*)">([^<]*)<', row)
    assert [figure for _, figure in links] == ["6", "1", "3", "2"]
    assert [await left(client, unescape(address)) for address, _ in links] == [6, 1, 3, 2]


@visiting()
async def test_old_findings_are_not_hidden_behind_the_usual_period(client, database):
    load(database, b.call(arguments=b.CUT_ARGUMENTS, time=1_000_000_000))
    assert re.search(r'id="total-blocked"[^>]*>1<', await text_of(client, "/"))
    assert re.search(r'id="total-blocked"[^>]*>0<', await text_of(client, "/?period=7d"))


@visiting()
async def test_the_count_is_of_the_whole_list_and_pages_show_each_finding_once(client, database):
    broken_calls(database, 120)
    pages = [marks(await text_of(client, f"/queue?page={page}")) for page in (1, 2, 3)]
    assert await left(client) == len({mark for page in pages for mark in page}) == 120
    assert await left(client, "/queue?verdict=unobservable&tool=ferries") == 120
    assert await left(client, "/queue?tool=(none)") == 0


@visiting()
async def test_a_decision_leads_to_the_next_finding_and_the_last_one_to_the_list(client, database):
    broken_calls(database, 3)
    first, second, third = marks(await text_of(client, "/queue"))
    for mark, then in [(second, f"/findings/{third[:32]}"), (third, f"/findings/{first[:32]}"), (first, "/queue")]:
        response = await decide(client, [("seen", mark)], "/decisions?then=next&agent=planner")
        assert response.headers["Location"] == f"{then}?agent=planner"
    assert (await left(client), await left(client, "/queue?review=correct")) == (0, 3)


@visiting()
async def test_a_whole_list_is_decided_without_what_joined_it_after_it_was_shown(client, database):
    broken_calls(database, 60)
    [whole] = re.findall(r'name="whole" value="([^"]+)"', await text_of(client, "/queue"))
    broken_calls(database, 2, "later")
    assert (await decide(client, [("whole", whole)])).status == 303
    assert await left(client) == 2


@visiting()
async def test_a_finding_that_changed_after_it_was_seen_is_not_decided_and_a_stale_review_does_not_count(
    client, database
):
    broken = b.call(arguments=b.CUT_ARGUMENTS)
    load(database, broken)
    [mark] = marks(await text_of(client, "/queue"))
    await decide(client, [("seen", mark)])
    assert await left(client) == 0
    load(database, broken, b.result())
    assert (await decide(client, [("seen", mark)], decision="unsure")).status == 409
    assert await left(client) == 1
    assert "review is stale" in await text_of(client, "/queue")
    assert list(database.rows("SELECT stale FROM reviews")) == [(True,)]


@pytest.mark.parametrize("address", ["/queue?verdict=maybe", "/queue?since=soon", "/queue?check=sise", "/?period=ever"])
@visiting()
async def test_a_mistyped_filter_is_named(client, database, address):
    assert (await client.get(address)).status == 400


@visiting()
async def test_a_form_that_is_sent_again_succeeds_even_after_its_finding_has_changed(client, database):
    broken = b.call(arguments=b.CUT_ARGUMENTS)
    load(database, broken)
    form = [("seen", *marks(await text_of(client, "/queue"))), ("note", "once")]
    assert [(await decide(client, form)).status for _ in range(2)] == [303, 303]
    load(database, broken, b.result())
    assert (await decide(client, form)).status == 303
    assert list(database.rows("SELECT note FROM reviews")) == [("once",)]
