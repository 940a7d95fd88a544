"""Deciding, and the overview's figures, in real Chromium. The tests share a server, and each has its own agent."""

import json
import time
from contextlib import chdir
from urllib.request import Request, urlopen

import pytest
from playwright.sync_api import expect

from tests import builders as b
from tests.system.browsing import chromium, decide
from tests.system.serving import post, serve

pytestmark = pytest.mark.system


@pytest.fixture(scope="module")
def shared(request, tmp_path_factory):
    with chromium(request) as browser, chdir(tmp_path_factory.mktemp("decisions")), serve() as server:
        yield browser, server


@pytest.fixture
def page(shared):
    browser, server = shared
    faults = []
    with browser.new_context(base_url=f"http://127.0.0.1:{server.port}") as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        yield page
    assert faults == []


class Agent:
    def __init__(self, server, name):
        self.server, self.name, self.sent = server, name, 0
        self.queue = f"/queue?agent={name}"

    def send(self, *steps):
        """Each is dated after those before."""
        events = b.events_of([{}] * self.sent + [step | {"agent": self.name} for step in steps], self.name)
        post(self.server, *events[self.sent :])
        self.sent += len(steps)

    def block(self, count, **fields):
        self.send(*(b.call(f"c{self.sent + n}", arguments=b.CUT_ARGUMENTS, **fields) for n in range(count)))

    def api(self, path, body=None):
        address = f"http://127.0.0.1:{self.server.port}/api/v1/{path}"
        with urlopen(Request(address, body and json.dumps(body).encode(), {"Content-Type": "application/json"})) as got:
            return json.load(got)

    def findings(self, filters):
        return self.api(f"findings?agent={self.name}&limit=1000&{filters}")["findings"]

    def reviews(self):
        """How many each reviewed finding has."""
        return {each["id"]: len(each["reviews"]) for each in self.findings("review=reviewed")}


@pytest.fixture
def agent(shared, request):
    return Agent(shared[1], request.node.name[5:60])


def rows(page):
    return page.locator("[data-row] [type=checkbox]")


def ids(page):
    return rows(page).evaluate_all("boxes => boxes.map(box => box.value.slice(0, 32))")


def test_all_means_what_was_listed_less_what_was_unticked_and_names_what_it_skipped(page, agent):
    agent.block(60)
    listed = {each["subject"]: each["id"] for each in agent.findings("")}
    page.goto(agent.queue)
    page.get_by_label("All 60").check()
    for place in 0, 1:
        rows(page).nth(place).uncheck()
    expect(page.locator("[data-selected]")).to_contain_text("58 selected")
    unticked = ids(page)[:2]
    agent.api(f"findings/{listed['c5']}/reviews", {"decision": "unsure", "reviewer": "another"})  # one leaves
    agent.block(3, time=b.START)  # and older ones join
    agent.send(b.result("c7"))  # which revises that call's block
    decide(page)
    expect(page.get_by_role("status")).to_contain_text("Recorded 56 findings as correct")
    expect(page.get_by_role("status")).to_contain_text("Skipped 2 findings,")
    expect(page.get_by_role("status")).to_contain_text(listed["c7"][:8])
    assert {each["id"] for each in agent.findings("review=correct")} == {*listed.values()} - {
        *unticked,
        listed["c5"],
        listed["c7"],
    }


def test_back_keeps_the_ticks_on_their_findings_even_on_another_page(page, agent):
    agent.block(5)
    page.goto(agent.queue)
    ticked = [ids(page)[0], ids(page)[4]]
    for place in 0, 4:
        rows(page).nth(place).check()
    page.locator("[data-open]").nth(2).click()
    page.wait_for_url("**/findings/*")
    agent.block(47)
    page.go_back()
    expect(page.locator("[data-selected]")).to_have_text("2 selected, 1 not on this page")
    assert page.locator("[data-row] :checked").input_value().startswith(ticked[0])
    decide(page)
    assert agent.reviews() == dict.fromkeys(ticked, 1)
    expect(page.locator("[data-selected]")).to_have_text("0 selected")


def test_a_double_press_is_one_review_and_the_help_takes_no_keys(page, agent):
    agent.block(4)
    first, second, *_ = [each["id"] for each in agent.findings("")]
    page.goto(f"/findings/{first}?agent={agent.name}")
    page.keyboard.press("?")
    page.keyboard.press("i")
    page.keyboard.press("Escape")
    page.locator("[name=note]").fill("once")
    with page.expect_navigation():
        page.evaluate("""() => {
            const press = () => document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "c", bubbles: true}));
            press();
            setTimeout(press, 5);
        }""")
    expect(page.get_by_role("status")).to_contain_text("Recorded as correct")
    with page.expect_navigation():
        page.locator("button[value=unsure]").dblclick()
    # The second click of a double click, when the next finding has loaded in between.
    expect(page.locator("button[value=unsure]")).to_be_enabled()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    page.goto(agent.queue)
    assert agent.reviews() == {first: 1, second: 1}


def test_a_decision_stays_on_its_page_and_is_told_once(page, agent):
    agent.block(103)
    page.goto(f"{agent.queue}&page=3")
    rows(page).first.check()
    decide(page)
    expect(page.get_by_label("Pages")).to_contain_text("Page 3 of 3")
    expect(page.get_by_role("status")).to_contain_text("Recorded as correct")
    page.goto(page.url)
    expect(page.get_by_role("status")).to_have_count(0)


def test_a_list_of_over_5000_is_decided_in_batches(page, agent):
    agent.block(5060)
    page.goto(f"{agent.queue}&page=101")
    expect(page.get_by_label("Findings 5,001 to 5,060 of 5,060")).to_be_visible()
    page.goto(agent.queue)
    page.get_by_label("Findings 1 to 5,000 of 5,060").check()
    decide(page)
    expect(page.get_by_role("status")).to_contain_text("Recorded 5,000 findings")
    expect(page.get_by_label("All 60 in this list")).to_be_visible()


def test_the_overview_keeps_other_agents_rounds_honestly_and_shows_misses(page, agent):
    Agent(agent.server, "other").block(1)
    agent.block(300)
    agent.send(b.call("fine"), b.result("fine"))
    page.goto(agent.queue)
    page.get_by_label("All 300").check()
    decide(page)
    for verdict in "blocked", "passed":
        name = agent.findings(f"verdict={verdict}&review=any")[0]["id"]
        agent.api(f"findings/{name}/reviews", {"decision": "incorrect"})
    page.goto(f"/?period=all&agent={agent.name}")
    expect(page.locator("select[name=agent] option[value=other]")).to_have_count(1)
    expect(page.locator("#problems")).to_contain_text("99.7% correct")
    expect(page.locator("#misses")).to_contain_text("Of 1 reviewed, 1 should have been blocked")


def test_the_last_hour_leaves_out_the_future_and_says_so(page, agent):
    for offset in -60, 7200:
        agent.send(b.own_check("blocked", subject=str(offset), time=time.time() + offset))
    page.goto(f"/?period=1h&agent={agent.name}")
    expect(page.locator(".heading").first).to_contain_text("1 finding.")
    page.locator("#future").click()
    expect(page.locator("#left")).to_have_text("1")


def test_long_names_and_large_text_leave_the_controls_on_a_phones_screen(page, agent):
    agent.name = "a" * 200
    agent.block(51, tool="t" * 200)
    page.set_viewport_size({"width": 360, "height": 640})
    page.goto("/reviewer")
    page.get_by_label("Your name").fill("W" * 100)
    page.get_by_role("button", name="Save").click()
    finding = agent.findings("")[0]["id"]
    for path in f"/?period=all&agent={agent.name}", f"/queue?agent={agent.name}", f"/findings/{finding}", "/reviewer":
        page.goto(path)
        for size in "14px", "28px":
            page.evaluate("size => document.documentElement.style.fontSize = size", size)
            outside = page.locator("button, select, input, .button, .who").evaluate_all(
                "all => all.filter(each => each.getBoundingClientRect().right > 360).map(each => each.outerHTML)"
            )
            assert (outside, page.evaluate("document.documentElement.scrollWidth")) == ([], 360), (path, size)


def test_a_second_press_does_not_decide_the_next_finding_unseen(page, agent):
    agent.block(2)
    first = agent.findings("")[0]["id"]
    page.clock.install(time=b.START)
    page.clock.pause_at(b.START + 3600)
    page.goto(f"/findings/{first}?agent={agent.name}")
    with page.expect_navigation():
        page.keyboard.press("c")
    page.keyboard.press("c")
    expect(page.locator("button[value=correct]")).to_be_disabled()
    page.clock.run_for(300)
    expect(page.locator("button[value=correct]")).to_be_enabled()
    assert agent.reviews() == {first: 1}


def test_an_exception_that_was_decided_apart_outlives_the_rest(page, agent):
    agent.block(4)
    page.goto(agent.queue)
    exception = ids(page)[1]
    page.get_by_label("Select this page").check()
    page.locator("[data-open]").nth(1).click()
    decide(page, "incorrect")
    page.go_back()
    page.go_back()
    expect(page.locator("[data-selected]")).to_contain_text("4 selected")
    decide(page)
    expect(page.get_by_role("status")).to_contain_text("Recorded 3 findings")
    expect(page.get_by_role("status")).to_contain_text(exception[:8])
    assert [each["id"] for each in agent.findings("review=incorrect")] == [exception]


def test_the_selection_and_its_note_outlive_the_next_page_and_a_failed_save(page, agent):
    agent.block(60)
    page.goto(agent.queue)
    page.get_by_label("All 60").check()
    rows(page).first.uncheck()
    page.locator("[name=note]").fill("all but one")
    page.get_by_role("link", name="Next").click()
    expect(page.locator("[data-selected]")).to_have_text("59 selected, 49 not on this page")
    page.route("**/decisions*", lambda route: route.fulfill(status=502, body="Bad gateway"), times=1)
    decide(page)
    page.go_back()
    expect(page.locator("[name=note]")).to_have_value("all but one")
    decide(page)
    assert [each["reviews"][0]["note"] for each in agent.findings("review=correct")] == ["all but one"] * 59
    expect(page.locator("[data-selected]")).to_have_text("0 selected")
    expect(page.locator("[name=note]")).to_have_value("")


def test_opening_in_full_and_opening_again_keep_the_filter_and_the_note(page, agent):
    agent.send(*(step for name in "ab" for step in (b.call(name), b.result(name, content=b.TIMETABLE, tokens=60_000))))
    page.goto(agent.queue)
    page.locator("[data-open]").first.click()
    page.locator("[name=note]").fill("half a thought")
    opened = page.url
    for pane in ".proof", ".talk":
        page.locator(pane).get_by_role("link", name="Open in full").first.click()
        page.get_by_role("link", name="Back to the finding").click()
        expect(page).to_have_url(opened)
        expect(page.locator("[name=note]")).to_have_value("half a thought")
    decide(page)
    expect(page.locator("[name=note]")).to_have_value("")
    page.get_by_role("link", name="Open it again").click()
    expect(page).to_have_url(opened)
    expect(page.locator("[name=note]")).to_have_value("half a thought")


def test_a_list_from_an_overview_figure_ends(page, agent):
    agent.block(2)
    page.goto(f"/?period=all&agent={agent.name}")
    page.locator("#total-blocked").click()
    page.get_by_role("link", name="Start reviewing").click()
    for left in 2, 1:
        expect(page.get_by_label("Queue", exact=True)).to_contain_text(f"{left} left")
        decide(page)
    assert "/queue?" in page.url


def test_a_double_click_stores_one_status(page, agent):
    agent.block(1)
    problem = agent.findings("")[0]["problem"]
    page.goto(f"/problems/{problem}")
    form = {"csrf": page.locator("[name=csrf]").input_value(), "status": "acknowledged"}
    assert page.request.post(f"/problems/{problem}/statuses", form=form).ok  # the first click's request
    with page.expect_navigation():
        page.get_by_role("button", name="Acknowledge").click()
    expect(page.locator("#changes li")).to_have_count(1)


def test_an_old_block_still_waits_and_a_date_replaces_the_period(page, agent):
    agent.block(12, time=time.time() - 8 * 86400)
    agent.send(b.own_check("passed", time=time.time()))
    page.goto(f"/?agent={agent.name}")
    expect(page.locator("#backlog")).to_have_text("12")
    page.locator("#backlog").click()
    expect(page.locator("#left")).to_have_text("12")
    page.goto(f"{agent.queue}&period=24h")
    page.get_by_text("More filters").click()
    page.get_by_label("To (UTC)").fill("the day before")
    page.get_by_role("button", name="Filter").click()
    expect(page.get_by_role("alert")).to_contain_text("until cannot be read")
    page.get_by_label("To (UTC)").fill("2d")
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("#left")).to_have_text("12")
    expect(page.locator("select[name=period]")).to_have_count(0)


def test_after_back_the_filters_match_the_list(page, agent):
    agent.block(1)
    page.goto("/queue")
    page.locator("select[name=agent]").select_option(agent.name)
    with page.expect_navigation():
        page.get_by_role("button", name="Filter").click()
    page.go_back()
    expect(page.locator("select[name=agent]")).to_have_value("")


def test_a_row_keeps_its_agent_tool_and_time_on_a_phone_and_long_tools_differ(page, agent):
    for end in "read", "write":
        agent.block(1, tool=f"mcp__{'harbour_office_' * 8}{end}")
    page.set_viewport_size({"width": 360, "height": 640})
    page.goto(agent.queue)
    row = page.locator("[data-row]").first
    for part in row.get_by_text(agent.name), row.locator("code"), row.locator("time"):
        expect(part).to_be_visible()
    page.goto(f"/problems?agent={agent.name}&sort=recency")
    expect(page.locator("[data-problem]")).to_contain_text(["_write", "_read"])
