"""The pages as a team runs them: Kafka, two workers, two `serve`, tokens, and a TLS proxy in front."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
import urllib3
from playwright.sync_api import expect

from tests import builders as b
from tests.system.browsing import chromium, decide, tls_proxy
from tests.system.cluster import PATIENCE, Cluster

pytestmark = [pytest.mark.system, pytest.mark.slow]

TOKEN, INGEST_TOKEN = "r" * 20, "i" * 20


def port_of(serve):
    return int(serve.url.rpartition(":")[2])


def send(serve, path, token, body):
    headers = {"Authorization": f"Bearer {token}"}
    answer = urllib3.request("POST", serve.url + path, json=body, headers=headers, timeout=PATIENCE)
    assert answer.status < 300, answer.data
    return answer.json()


def sign_in(page, token=TOKEN):
    page.get_by_label("Your token").fill(token)
    with page.expect_navigation():
        page.get_by_role("button", name="Sign in").click()


def test_a_reviewer_signs_in_decides_and_signs_out_across_processes(request, real_kafka, tmp_path, monkeypatch):
    with chromium(request) as browser, tls_proxy(tmp_path) as proxy:
        monkeypatch.setenv("TOOLWITNESS_PUBLIC_URL", proxy.url)
        monkeypatch.setenv("TOOLWITNESS_REVIEWER_TOKENS", json.dumps({"ana": TOKEN}))
        monkeypatch.setenv("TOOLWITNESS_INGEST_TOKEN", INGEST_TOKEN)
        with Cluster(real_kafka, tmp_path, call_timeout=600) as cluster:
            first, second = (cluster.add_serve(f"--store={cluster.store.url}") for _ in range(2))
            cluster.until_shared_by(cluster.add_worker(), cluster.add_worker())

            def block(numbers):
                calls = [b.events_of([b.call(arguments=b.CUT_ARGUMENTS)], f"run-{n}")[0] for n in numbers]
                send(first, "/v1/events", INGEST_TOKEN, calls)
                cluster.until_drained()

            def reviewed():
                return [name for (name,) in cluster.database.rows("SELECT conversation FROM reviews")]

            proxy.upstream = port_of(first)
            page = browser.new_page(base_url=proxy.url, ignore_https_errors=True)
            page.goto("/")
            sign_in(page)
            assert all(each["secure"] for each in page.context.cookies() if each["name"] == "toolwitness_session")

            # The welcome page's command works as it is shown, once curl knows the proxy's name and certificate.
            curl = f"curl --noproxy '*' --resolve audit.test:{proxy.server_port}:127.0.0.1 --cacert certificate.pem -f"
            command = page.locator("pre").inner_text().replace("curl", curl, 1)
            subprocess.run(["sh", "-c", command], cwd=tmp_path, check=True, capture_output=True)

            # One process draws the list, more blocks arrive, and the other takes the decision.
            block(range(60))
            page.goto("/queue?reason=invalid_arguments")
            page.get_by_label("All 61").check()
            block(range(60, 65))
            proxy.upstream = port_of(second)
            decide(page)
            assert sorted(reviewed()) == sorted(["hello", *(f"run-{n}" for n in range(60))])

            # Both take one decision at once.
            name = page.locator("[name=seen]").first.input_value()[:32]
            path, review = f"/api/v1/findings/{name}/reviews", {"decision": "unsure"}
            with ThreadPoolExecutor(4) as threads:
                answers = list(threads.map(lambda serve: send(serve, path, TOKEN, review), [first, second] * 2))
            assert (answers, len(reviewed())) == ([answers[0]] * 4, 62)

            # A copy of the cookie is signed out too, by a process that did not see the sign-out.
            copy = browser.new_page(ignore_https_errors=True, storage_state=page.context.storage_state())
            copy.goto(address := page.url)
            copy.locator("[name=seen]").first.check()
            copy.get_by_label("Note").fill("not yet recorded")
            page.locator(".who").click()
            with page.expect_navigation():
                page.get_by_role("button", name="Sign out").click()
            proxy.upstream = port_of(first)
            decide(copy)
            expect(copy.locator("textarea")).to_have_value("not yet recorded")
            assert len(reviewed()) == 62

            # A stranger at the same address is throttled, and the reviewer still gets back to their page.
            stranger = browser.new_page(base_url=proxy.url, ignore_https_errors=True)
            stranger.goto("/")
            for guess in range(11):
                sign_in(stranger, f"wrong-{guess}")
            expect(stranger.get_by_role("alert")).to_contain_text("Too many wrong tokens")
            sign_in(copy)
            assert copy.url == address
