"""What a real `serve`, with no option set, shows its owner and the machine's other users."""

import os
import re
from functools import partial
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest
from playwright.sync_api import expect

from tests import builders as b
from tests.cli.invoke import run
from tests.system.browsing import chromium, decide
from tests.system.serving import link_of, post, serve

pytestmark = pytest.mark.system

PRIVATE = "payroll-secret"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def block(name):
    return b.events_of([b.call(arguments=b.CUT_ARGUMENTS, tool=name, agent=name)], name)


def get(server, path, token=None):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    try:
        answer = urlopen(Request(f"http://127.0.0.1:{server.port}{path}", headers=headers), timeout=60)
    except HTTPError as refusal:
        answer = refusal
    with answer:
        return answer.status, answer.read().decode()


def test_two_servers_links_sign_one_browser_in_to_both_and_the_tokens_go_nowhere_else(request):
    with (
        serve(flags=["--store", "one"]) as one,
        serve(flags=["--store", "two"]) as two,
        chromium(request) as browser,
    ):
        page, sent = browser.new_page(), []
        page.on("request", lambda each: sent.append(each))
        servers = {"one": one, "two": two}
        links = {name: link_of(server) for name, server in servers.items()}
        for name, server in servers.items():
            post(server, *block(name))
            assert page.goto(f"http://127.0.0.1:{server.port}/queue").status == 401
            expect(page.locator("main")).to_contain_text("Open the link that toolwitness serve printed")
            page.goto(links[name])
            assert page.url == f"http://127.0.0.1:{server.port}/"
            assert page.evaluate("document.referrer + document.cookie") == ""
        for server in servers.values():
            page.goto(f"http://127.0.0.1:{server.port}/queue")
            page.locator("[data-open]").click()
            decide(page)
            expect(page.locator("#left")).to_have_text("0")
        tokens = [Path(name, "access.token").read_text().strip() for name in servers]
        telling = [each.url for each in sent if any(token in f"{each.url} {each.headers}" for token in tokens)]
        assert telling == list(links.values())

        page.goto(f"http://127.0.0.1:{one.port}/reviewer")
        page.get_by_role("button", name="Sign out").click()
        expect(page.locator("h1")).to_have_text("Sign in")
        assert page.goto(f"http://127.0.0.1:{two.port}/").status == 200
        page.goto(f"http://127.0.0.1:{one.port}/caps")
        page.get_by_label("Your token").fill(tokens[0])
        with page.expect_navigation():
            page.keyboard.press("Enter")
        assert page.url.endswith("/caps")

        one.terminate()
        assert tokens[0] not in one.stderr.read()
        with serve(one.port, flags=["--store", "one"]) as again:
            assert link_of(again) == links["one"]
            assert page.reload().status == 200


def test_another_user_finds_nothing_over_http_or_on_disk(tmp_path, monkeypatch, request):
    request.addfinalizer(partial(os.umask, os.umask(0o022)))
    for variable in "TMPDIR", "XDG_STATE_HOME":
        (tmp_path / variable).mkdir()
        monkeypatch.setenv(variable, str(tmp_path / variable))
    with serve(flags=()) as server:
        post(server, *block(PRIVATE))
        token = Path(".toolwitness/access.token").read_text().strip()
        assert PRIVATE in get(server, "/api/v1/findings", token)[1]
        for path in "/", "/absent", "/api/v1/findings", "/api/v1/conversations", "/metrics", "/readyz", "/sign-in":
            assert not re.search(f"{PRIVATE}|{token}|{re.escape(str(tmp_path))}", get(server, path)[1])
        run("export", "--output", "export.jsonl")
        run("backup", "backup.zip")

        def open_to_others(folder):
            for path in folder.iterdir():
                if path.lstat().st_mode & 0o077:
                    yield from open_to_others(path) if path.is_dir() else [path]

        assert list(open_to_others(tmp_path)) == []


def test_with_a_server_as_the_store_the_token_is_in_the_users_state_folder(store_url):
    with serve(flags=["--store", store_url]) as server:
        token = Path(os.environ["XDG_STATE_HOME"], "toolwitness", "access.token").read_text().strip()
        assert link_of(server).endswith(token)
        assert [get(server, "/api/v1/findings", each)[0] for each in (None, token)] == [401, 200]


def test_the_demo_needs_no_sign_in_until_real_events_join_it():
    run("demo", "--store", ".toolwitness")
    with serve(flags=()) as server:
        assert get(server, "/queue")[0] == 200
        post(server, *block("demo-of-my-own"))
        assert get(server, "/queue")[0] == 401
    with serve(flags=()) as server:
        assert get(server, "/queue")[0] == 401
