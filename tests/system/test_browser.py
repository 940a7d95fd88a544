"""The review pages of a real `serve`, in real Chromium. Any console error or outside request fails a test."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests import builders as b
from tests.brokers import unavailable
from tests.system.serving import post, serve

pytestmark = pytest.mark.system

SCRIPT = '<script>window.ran = 1</script><img src=x onerror="window.ran = 1">'

expect.set_options(timeout=30_000)


@pytest.fixture
def page(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if chromium is None:
        unavailable(request, "Chromium on PATH")
    faults = []
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        page = browser.new_page()
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", lambda sent: sent.url.startswith("http://127.0.0.1:") or faults.append(sent.url))
        yield page
    assert faults == []


def broken_calls(agent, count):
    steps = [b.call(f"c{n}", arguments=b.CUT_ARGUMENTS, agent=agent) for n in range(count)]
    return b.events_of(steps, agent)


def press(page, key):
    """A key that leads to another page."""
    with page.expect_navigation():
        page.keyboard.press(key)


def test_from_the_overview_to_changed_figures_by_keyboard_alone_and_through_a_restart(page):
    with serve() as server:
        post(server, *broken_calls("alpha", 2), *broken_calls("beta", 3))
        page.goto(f"http://127.0.0.1:{server.port}/")
        expect(page.locator("#backlog")).to_have_text("5")
        press(page, "r")
        expect(page.locator("#left")).to_have_text("5")

        page.keyboard.press("/")
        page.keyboard.type("beta")
        while page.evaluate("document.activeElement.textContent") != "Filter":
            page.keyboard.press("Tab")
        press(page, "Enter")
        assert "agent=beta" in page.url
        expect(page.locator("#left")).to_have_text("3")

        page.keyboard.press("j")
        press(page, "Enter")
        first = page.url
        page.keyboard.press("n")
        page.keyboard.type("cut in the middle, 잘림")  # its c, u and i decide nothing
        page.keyboard.press("Escape")
        press(page, "c")
        expect(page.locator("button[value=correct]")).to_be_enabled()  # sooner, it counts as a double press
        press(page, "c")
    with serve(server.port):  # the last finding's form was drawn before the restart
        press(page, "i")
        expect(page.locator("#left")).to_have_text("0")
        press(page, "o")
        expect(page.locator("#backlog")).to_have_text("2")
        page.locator("#reasons").click()
        expect(page.locator("[data-reason=invalid_arguments]")).to_contain_text("67%")
        page.goto(first)
        expect(page.locator("main")).to_contain_text("cut in the middle, 잘림")


def test_similar_blocks_are_decided_together(page):
    with serve() as server:
        post(server, *broken_calls("alpha", 2), *broken_calls("beta", 4))
        page.goto(f"http://127.0.0.1:{server.port}/queue")
        page.keyboard.press("c")  # with nothing selected, nothing happens
        with page.expect_navigation():
            page.locator(".chip").first.click()
        for key in "ajx":
            page.keyboard.press(key)
        expect(page.locator("[data-selected]")).to_have_text("3 selected")
        page.keyboard.press("n")
        page.keyboard.press("Enter")
        page.keyboard.press("Escape")
        press(page, "u")
        expect(page.get_by_role("status")).to_contain_text("Recorded 3 findings as unsure")
        expect(page.locator("#left")).to_have_text("1")


def test_script_in_a_payload_is_shown_as_text_on_every_page(page):
    steps = [
        b.call(SCRIPT, tool=SCRIPT, arguments=SCRIPT),
        b.result(SCRIPT, content=SCRIPT, tokens=90_000),
        b.reduction(SCRIPT, reducer=SCRIPT, generic=True, content=SCRIPT),
        b.request({"role": "user", "content": SCRIPT}, **b.refused(SCRIPT)),
        b.citation(citation=SCRIPT, quote=SCRIPT, source_text=f"Not {SCRIPT[1:]}"),
        b.own_check("blocked", name=SCRIPT, subject=SCRIPT, reason=SCRIPT, detail=SCRIPT),
    ]
    with serve() as server:
        post(server, *b.events_of([step | {"agent": SCRIPT} for step in steps], SCRIPT))
        origin = f"http://127.0.0.1:{server.port}"
        page.goto(f"{origin}/queue")
        findings = [link.get_attribute("href") for link in page.locator("[data-open]").all()]
        assert len(findings) == 6
        page.goto(origin + findings[0])
        conversation = page.locator("a[href^='/conversation']").first.get_attribute("href")
        for path in ["/", "/queue", conversation, *findings]:
            page.goto(origin + path)
            expect(page.locator("main")).to_contain_text("<script>window.ran = 1</script>")
            assert page.evaluate("window.ran") is None
            assert page.locator("main script, main img").count() == 0


def test_the_search_box_leads_to_a_conversation_and_marks_the_match_as_text(page):
    with serve() as server:
        post(server, *b.events_of([b.call(), b.result(content=f"배송 지연 {SCRIPT}")], "late"))
        page.goto(f"http://127.0.0.1:{server.port}/caps")
        expect(page.locator("main")).to_contain_text("Too few reviews")
        page.keyboard.press("f")
        page.keyboard.type("지연")
        press(page, "Enter")
        expect(page.locator("mark")).to_have_text("지연")
        expect(page.locator(".hits")).to_contain_text(SCRIPT)
        page.keyboard.press("j")
        press(page, "Enter")
        expect(page.locator("h1")).to_have_text("late")


def test_the_empty_stores_hint_imports_into_that_store(page, tmp_path):
    with serve(flags=("--no-sign-in", "--store", "else where")) as server:
        page.goto(f"http://127.0.0.1:{server.port}/")
        expect(page.locator("main")).to_contain_text(f"toolwitness import --store '{tmp_path}/else where'")
