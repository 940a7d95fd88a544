"""Two projects and npm's oidc-provider, in Chromium, behind a TLS proxy."""

import re
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect

from infra.kafka.broker import free_port
from tests import builders as b
from tests.cli.invoke import write
from tests.frameworks.environments import installed
from tests.system.browsing import chromium, decide, tls_proxy
from tests.system.serving import COMMAND, serve

pytestmark = [pytest.mark.system, pytest.mark.slow]

HERE, SECRET = Path(__file__).parent / "identity", "a-made-up-secret-0123456789"
SETTINGS = """
public_url = "{site}"
oidc = {{ issuer = "http://127.0.0.1:{port}", client_id = "audit", client_secret = "{secret}" }}
projects.payments.members = {{ "group:cashier" = "reviewer" }}
projects.people.members = {{ "cashier@example.com" = "viewer", "group:recruiter" = "admin" }}
"""


@contextmanager
def provider(port, site, *fault):
    program = shutil.copy(HERE / "provider.mjs", installed(HERE / "oidc_provider.json"))
    with subprocess.Popen(
        ["node", program, str(port), f"{site}/sign-in/callback", SECRET, *fault], stdout=subprocess.PIPE
    ) as node:
        try:
            assert b"listening\n" in node.stdout
            yield
        finally:
            node.kill()


def sign_in(browser, site, login, path, refused_as=None):
    page = browser.new_page(base_url=site, ignore_https_errors=True)
    page.route(
        re.compile(r"^https?://(?!audit\.test|127\.0\.0\.1)"), lambda route: route.abort()
    )  # its form asks for a font
    page.asked = []
    page.on("request", lambda request: page.asked.append(request.url))
    page.goto(path)
    page.get_by_role("link", name="Sign in with your organisation").click()
    page.locator("[name=login]").fill(login)
    page.locator("[name=password]").fill("any")
    page.get_by_role("button", name="Sign-in").click()
    page.get_by_role("button", name="Continue").click()
    if refused_as:
        expect(page.get_by_role("alert")).to_contain_text(f"not accepted ({refused_as})")
        assert page.goto(path).status == 401
    else:
        expect(page.locator(".who")).to_have_text(f"{login}@example.com")
    return page


def test_people_sign_in_to_their_own_projects_and_review_under_their_own_names(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with chromium(request) as browser, tls_proxy(tmp_path) as proxy:
        Path("toolwitness.toml").write_text(SETTINGS.format(site=proxy.url, port=(port := free_port()), secret=SECRET))
        events = write(tmp_path / "events.jsonl", *b.events_of([b.call(arguments=b.CUT_ARGUMENTS)], "1001"))
        for project in "payments", "people":
            subprocess.run([*COMMAND, "import", "--project", project, events], check=True)
        with serve(flags=()) as server:
            proxy.upstream = server.port
            with provider(port, proxy.url):
                page = sign_in(browser, proxy.url, "cashier", "/p/payments/queue")
                assert [each["secure"] for each in page.context.cookies() if "toolwitness_session" in each["name"]] == [
                    True
                ]
                page.locator("a[data-open]").first.click()
                decide(page)
                assert page.url.startswith(f"{proxy.url}/p/payments/queue")

                page.get_by_title("Switch project").click()
                page.screenshot(path=tmp_path / "switcher.png")
                page.get_by_role("link", name="people").click()
                page.get_by_role("link", name="Review queue").first.click()
                expect(page.locator("button[value=correct]")).to_be_hidden()
                page.locator("a[data-open]").first.click()
                expect(page.get_by_text("Nobody has reviewed this yet.")).to_be_visible()

                stranger = browser.new_page(ignore_https_errors=True)
                [callback] = [url for url in page.asked if "/sign-in/callback?" in url]
                assert [each.goto(callback).status for each in (stranger, page)] == [403, 403]
            with provider(port, proxy.url):  # with other keys
                page = sign_in(browser, proxy.url, "recruiter", "/")
                assert page.url == f"{proxy.url}/p/people/"
                assert page.goto("/p/payments/queue").status == 404
            for fault, cause in {
                "expired": "expired_token",
                "foreign": "bad_signature",
                "replayed": "invalid_claim",
            }.items():
                with provider(port, proxy.url, fault):
                    if fault == "replayed":
                        sign_in(browser, proxy.url, "recruiter", "/")
                    sign_in(browser, proxy.url, "cashier", "/p/payments/queue", cause)
            words = [*COMMAND, "sql", "--project=payments", "--format=TSV", "SELECT reviewer FROM reviews"]
            assert subprocess.run(words, stdout=subprocess.PIPE).stdout == b"cashier@example.com\n"
