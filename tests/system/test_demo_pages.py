"""The demo week, as a reviewer meets it: what a page promises is what comes."""

import json
import re
import subprocess
from contextlib import chdir
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest
from playwright.sync_api import expect

from tests.system.browsing import chromium
from tests.system.serving import COMMAND, serve

pytestmark = pytest.mark.system

# Each link to a list, with the figure that it shows.
FIGURES = """() => [...document.querySelectorAll("main a[href]")].map((link) => {
    const own = link.querySelector("b.figure, title") ?? link;
    return [link.getAttribute("href"), own.textContent.trim()];
})"""
LISTS = {"/queue": r'id="left"[^>]*>([\d,]+)<', "/conversations": r'id="left"[^>]*>([\d,]+)<'}
LISTS["/problems"] = r'aria-current="true">\w+ ([\d,]+)<'


def toolwitness(*words):
    return subprocess.run([*COMMAND, *words], capture_output=True, text=True, check=True).stdout


@pytest.fixture(scope="module")
def page(request, tmp_path_factory):
    with chromium(request) as browser, chdir(tmp_path_factory.mktemp("demo")):
        toolwitness("demo", "--store", ".toolwitness")
        with serve() as server:
            yield browser.new_page(base_url=f"http://127.0.0.1:{server.port}")


def test_every_figure_equals_the_list_that_it_opens(page):
    problems = page.request.get("/api/v1/problems").json()["problems"]
    shown = [max(problems, key=lambda each: each["correct"] + each["incorrect"]), problems[0]]
    shown += [each for each in problems if each["status"] in ("muted", "regressed")]
    starts = ["/?period=all", "/?period=all&agent=coder", "/reasons", "/problems", "/compare", "/queue"]
    seen, wrong = {}, []
    for start in [*starts, *(f"/problems/{each['id']}" for each in shown)]:
        page.goto(start)
        for href, text in page.evaluate(FIGURES):
            address, figure = urlsplit(href), re.match(r"(?:[A-Z][a-z]+ )?([\d,.]+%?)(?: |$)", text)
            if figure and address.path in LISTS:
                # Links that differ only in which agent, tool, reason or hour they name are built by the same code.
                query = parse_qsl(address.query)
                kind = (
                    start,
                    address.path,
                    *((name, name in ("review", "verdict", "status") and value) for name, value in query),
                )
                if len(same := seen.setdefault(kind, [])) < 2:
                    same.append(href)
                    listed = re.search(LISTS[address.path], page.request.get(href).text())[1]
                    wrong += [(start, href, text, listed)] * (listed != figure[1])
    assert wrong == []
    assert len(seen) > 50


def test_a_caps_promise_is_what_a_replay_does(page):
    def blocked(*filters):
        return {
            json.loads(line)["id"]
            for line in toolwitness("findings", "--json", "--verdict=blocked", *filters).splitlines()
        }

    page.goto("/caps")
    card = page.locator("section.card", has_text="run_sql").first
    expect(card).to_contain_text("The agent's own cap must change")
    avoided, added = re.search(r"avoided (\d+) of \d.* add (\d+) other", card.inner_text()).groups()
    before, incorrect = blocked(), blocked("--check=size", "--tool=run_sql", "--review=incorrect")
    Path("toolwitness.toml").write_text(card.locator("pre").inner_text())
    toolwitness("replay", "--apply")
    after = blocked()
    assert (len(incorrect - after), len(after - before)) == (int(avoided), int(added))
