"""A problem's life, in real Chromium on a real `serve`."""

import pytest
from playwright.sync_api import expect

from tests.store.problems import BROKEN, broken_call
from tests.system.serving import post, serve
from tests.system.test_browser import SCRIPT, page, press  # noqa: F401
from toolwitness.audit.auditor import wall_clock

pytestmark = pytest.mark.system


def test_a_problem_is_reviewed_fixed_comes_back_and_is_muted_on_a_phone(page):  # noqa: F811
    def click(locator):
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        with page.expect_navigation():
            locator.click()

    page.set_viewport_size({"width": 390, "height": 800})
    with serve() as server:
        origin, row = f"http://127.0.0.1:{server.port}", page.locator(f"[data-problem='{BROKEN}']")
        post(server, *(broken_call(name, wall_clock(), release="1.0") for name in ("a", "b", SCRIPT)))
        page.goto(origin)
        click(row.get_by_role("link"))
        click(page.locator("#examples [data-open]").first)
        press(page, "c")
        page.goto(f"{origin}/problems/{BROKEN}")
        expect(page.locator(".figures")).to_contain_text("100%")

        page.get_by_label("Note").fill(SCRIPT)
        click(page.get_by_role("button", name="Mark fixed"))
        expect(page.locator("#status")).to_have_text("fixed")
        expect(page.locator("#changes")).to_contain_text(SCRIPT)

        post(server, broken_call("d", wall_clock(), release=SCRIPT))
        page.goto(f"{origin}/problems")
        click(page.get_by_role("link", name="Regressed 1"))
        click(row.get_by_role("link"))
        expect(page.get_by_role("status")).to_contain_text(SCRIPT)

        page.get_by_label("until").fill("2099-01-01")
        click(page.get_by_role("button", name="Mute"))
        press(page, "o")
        expect(page.locator("#backlog")).to_have_text("0")
        expect(page.locator("#problems")).to_contain_text("1 muted, with 4 findings")
        click(page.locator("#muted"))
        expect(page.locator("#left")).to_have_text("3")
        assert page.evaluate("window.ran") is None
