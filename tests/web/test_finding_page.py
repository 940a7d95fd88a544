"""The finding page and the conversation page, without a browser."""

import re
from html import unescape
from unicodedata import normalize

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import builders as b
from tests.web.sites import visiting
from toolwitness.audit.auditor import Auditor, wall_clock
from toolwitness.demo import INCIDENT, load_week
from toolwitness.findings.catalogue import REASONS
from toolwitness.findings.policy import Policy
from toolwitness.store import Store
from toolwitness.store.reads.filters import FindingFilter
from toolwitness.store.reads.findings import select_findings
from toolwitness.store.writes.reviews import add_reviews
from toolwitness.web.pages.passages import changed, quote_in

SCRIPT = '"><script>alert(1)</script>'
LAW = "제1조 목적을 정한다. " * 200 + "사업주는 인사 기록을 3년간 보존하여야 한다. " + "부칙은 따로 둔다. " * 200


def store(database, *steps, conversation="trip", first=0):
    records = b.records_of(b.events_of(steps, conversation))[first:]
    Auditor(Store.on(database).audit, Policy()).audit(records, imported=True)


def found(database, reason):
    return list(select_findings(database, FindingFilter(reasons=[reason])))[-1]


async def opened(client, address, **query):
    response = await client.get(address, params=query)
    assert response.status == 200, await response.text()
    return await response.text()


async def page_of(client, database, reason):
    return await opened(client, f"/findings/{found(database, reason).id}")


def timeline(page):
    return page.partition('id="conversation"')[2].partition("<aside")[0]


def marked(html):
    return [unescape(entry) for entry in re.findall(r'<li class="entry [^"]*marked">(.*?)</li>', html, re.DOTALL)]


def tagged(passage, tag):
    return [span.text for span in passage.spans if span.tag == tag]


@visiting()
async def test_a_failed_run_shows_its_error_as_text_beside_the_call_that_raised_it(client, database):
    failure = {"type": "run.failure", "error": SCRIPT, "call_id": "a"}
    store(database, b.call("a"), b.result("a", content="No such port.", is_error=True), failure)
    page = await page_of(client, database, "run_failed")
    assert all(text in page for text in ("What ended the run", "What the tool answered", "No such port."))
    conversation = await opened(client, "/conversation", name="trip")
    assert "⚠ Run failed" in conversation
    assert SCRIPT in unescape(conversation)
    assert SCRIPT not in page + conversation


@visiting()
async def test_a_call_that_waits_or_was_denied_is_not_shown_as_answered(client, database):
    pending, denied = {"type": "tool.result", "approval": "pending"}, {"type": "tool.result", "approval": "denied"}
    store(database, b.call("a"), b.call("b"), pending | {"call_id": "a"}, denied | {"call_id": "b"})
    for reason, title in [("awaiting_approval", "Awaiting approval"), ("call_denied", "Call denied")]:
        page = await page_of(client, database, reason)
        assert (title in timeline(page), "the tool was not run" in page) == (True, True)
        assert "What the tool answered" not in page


@pytest.mark.system
@visiting()
async def test_every_reason_of_the_demo_week_has_a_page_with_its_subject_marked(client, database):
    load_week(Store.on(database).audit, wall_clock())
    samples = {(each.check, each.reason): each for each in select_findings(database, FindingFilter())}
    assert REASONS.keys() - samples.keys() == {("intake", "check_failed")}
    for finding in samples.values():
        page = await opened(client, f"/findings/{finding.id}")
        assert f'value="{finding.id}:{finding.verdict}:{finding.reason}"' in page
        assert finding.message[:600] in unescape(page)
        assert marked(timeline(page)), finding.reason
    incident = list(select_findings(database, FindingFilter(conversations=[INCIDENT], reasons=["refused_content"])))
    chain = (await opened(client, f"/findings/{incident[0].id}")).partition("The chain of causes")[2]
    assert f'href="/findings/{found(database, "model_not_allowed").id}"' in chain


@visiting()
async def test_only_the_unanswered_call_is_marked_and_a_repeated_history_is_told_once(client, database):
    history = [b.QUESTION, b.asks("a"), b.tells("a")]
    store(database, b.request(*history), b.request(*history, b.asks("b", port="Jeju"), b.NUDGE, **b.UNPAIRED))
    page = await page_of(client, database, "missing_result")
    [call] = marked(timeline(page))
    assert "Jeju" in call
    assert timeline(page).count("Is the ferry on time?") == 1
    assert "Add result at" in page
    assert "Retrying cannot help" in page


@visiting()
async def test_a_long_conversation_is_folded_around_the_finding_and_paged_in_full(client, database):
    store(database, *(b.call(f"c{n}", arguments=b.CUT_ARGUMENTS if n == 70 else "{}") for n in range(120)))
    page = await page_of(client, database, "invalid_arguments")
    assert re.findall(r"<code>c(\d+)</code>", timeline(page)) == [str(n) for n in range(54, 79)]
    assert "12 earlier steps" in page
    assert "ends here" in page
    pages = [await opened(client, "/conversation", name="trip", **{"from": start}) for start in (1, 101)]
    assert re.findall(r"<code>c(\d+)</code>", "".join(pages)) == [str(n) for n in range(120)]
    assert [f"/findings/{found(database, 'invalid_arguments').id}" in each for each in pages] == [True, False]


@visiting()
async def test_a_large_result_is_shown_by_its_start_and_can_be_downloaded(client, database):
    store(database, b.call(), b.result(content="첫 배 " + "가" * 500_000, tokens=90_000), b.reduction())
    page = await page_of(client, database, "single_result_overflow")
    assert len(page) < 30_000
    assert "<del>첫 배 가" in page
    assert "cap 50,000" in page
    links = set(re.findall(r'href="(/api/v1/originals[^"]+)"', page))
    assert max([len(await (await client.get(unescape(link))).read()) for link in links]) > 1_500_000


@visiting()
async def test_an_early_call_of_a_long_history_is_still_marked(client, database):
    chatter = [{"role": ("user", "assistant")[n % 2], "content": f"line {n} " * 20} for n in range(601)]
    store(database, b.request(b.QUESTION, b.asks("a"), *chatter))
    page = await page_of(client, database, "missing_result")
    assert "Busan" in marked(timeline(page))[0]
    assert "line 300 " not in page


@visiting()
async def test_markup_from_an_agent_stays_text(client, database):
    steps = [
        b.call(SCRIPT, tool=SCRIPT, arguments=SCRIPT, id=SCRIPT, agent=SCRIPT),
        b.result(SCRIPT, content=SCRIPT, tokens=90_000),
        b.citation("mismatch", citation=SCRIPT, quote=SCRIPT, source_text=f"{SCRIPT} and more"),
        b.own_check("blocked", reason=SCRIPT, detail=SCRIPT),
        {"type": SCRIPT},
    ]
    store(database, *steps, conversation=SCRIPT)
    pages = [await opened(client, f"/findings/{each.id}") for each in list(select_findings(database, FindingFilter()))]
    for page in [*pages, await opened(client, "/conversation", name=SCRIPT)]:
        assert "<script>" not in page
        assert "&lt;script&gt;" in page


@visiting()
async def test_changes_of_mind_disagreement_and_stale_reviews_show(client, database):
    store(database, b.call())
    finding = found(database, "result_not_seen")
    for now, (reviewer, decision) in enumerate([("ana", "unsure"), ("ana", "correct"), ("민수", "incorrect")]):
        add_reviews(database, [finding], reviewer=reviewer, decision=decision, note=f"note {now}", now=now)
    page = await opened(client, f"/findings/{finding.id}")
    assert re.findall(r"note (\d)", page) == ["2", "1", "0"]
    assert (page.count("Replaced by"), page.count("reviewers disagree"), page.count("Stale")) == (1, 1, 0)
    store(database, b.call(), b.result(), first=1)
    page = await opened(client, f"/findings/{finding.id}")
    assert (page.count("reviewers disagree"), page.count("Stale")) == (0, 3)
    assert "Was it right to let this pass?" in page


@visiting()
async def test_a_withdrawn_finding_keeps_its_reviews_and_an_unknown_one_is_not_found(client, database):
    gone = b.only(b.judge(b.call(arguments=b.CUT_ARGUMENTS)), "arguments")
    assert (await client.get(f"/findings/{gone.id}")).status == 404
    add_reviews(database, [gone], reviewer="ana", decision="correct", note="cut short", now=1)
    page = await opened(client, f"/findings/{gone.id}")
    assert "cut short" in page
    assert 'name="decision"' not in page
    assert (await client.get("/conversation?name=trip")).status == 404
    assert (await client.get("/conversation?name=trip&from=x")).status == 400


def test_a_quote_is_highlighted_in_its_source_whatever_its_spacing_and_composition():
    _, source = quote_in(LAW, normalize("NFD", "인사 기록을\n 3년간"))
    assert tagged(source, "mark") == ["인사 기록을 3년간"]


def test_a_quote_that_is_not_there_stands_beside_the_nearest_passage():
    quote, source = quote_in(LAW, "사업주는 인사 기록을 영구히 보존하여야 한다.")
    assert tagged(quote, "ins") == ["영구히 "]
    assert tagged(source, "del") == ["3년간 "]


@settings(derandomize=True, deadline=None)
@given(st.text("ab가", max_size=20), st.text("ab가", max_size=20))
def test_a_change_shows_both_sides_whole_and_leaves_only_what_they_share_unmarked(before, after):
    old, new = changed(before, after)
    assert ["".join(span.text for span in side.spans) for side in (old, new)] == [before, after]
    assert "".join(tagged(old, None)) == "".join(tagged(new, None))


@visiting()
async def test_what_was_not_delivered_shows_both_sides_with_the_difference(client, database):
    log = "".join(f"Ferry {n} docked, and 50 cars came down. " for n in range(40))
    first = b.request(b.QUESTION, **b.replied(b.tool_use("a"), b.tool_use("b", "Jeju"), b.tool_use("c", "Mokpo")))
    replayed = {"role": "assistant", "content": [b.tool_use("a"), b.tool_use("c", SCRIPT)]}
    later = b.request(b.QUESTION, replayed, b.tells("a", "c", content=log[:400]))
    store(database, first, b.result("a", content=log), later)
    for reason, lost in [("result_altered", "Ferry 39"), ("call_dropped", "Jeju"), ("call_altered", "Mokpo")]:
        page = await page_of(client, database, reason)
        assert lost in "".join(re.findall(r"(?s)<del[^>]*>(.*?)</del>", page))
        assert SCRIPT not in page
