"""Every route, with every role."""

import asyncio
import re
from unittest.mock import Mock

import pytest

from tests import builders as b
from tests.web.sites import csrf_of, site_client
from toolwitness.audit.auditor import Auditor
from toolwitness.findings.policy import Policy
from toolwitness.store import Store
from toolwitness.store.writes.erasures import erase
from toolwitness.stream.senders import Senders
from toolwitness.web.access import Identity
from toolwitness.web.async_store import AsyncStore
from toolwitness.web.auth.visitors import Reviewers
from toolwitness.web.projects import Project
from toolwitness.web.reviewing import review_routes

ROLES = ["viewer", "reviewer", "admin"]
TOKENS = {name: name.ljust(20, "-") for name in (*ROLES, "stranger")}
OF_THE_SITE = {
    "/api/v1/openapi.json",
    "/static/{name}",
    "/reviewer",
    "/sign-in",
    "/sign-out",
    "/sign-in/start",
    "/sign-in/callback",
}
NEEDED = {
    "viewer": """/ /reasons /problems /problems/{id} /queue /findings/{id} /findings/{id}/passage /conversation
        /conversations /conversation/message /conversation/picture /caps /compare /api/v1/findings
        /api/v1/findings/{id} /api/v1/conversations /api/v1/problems /api/v1/problems/{id}
        /api/v1/findings/{id}/explanation /api/v1/findings/{id}/repair /api/v1/transcript""",
    "reviewer": "/decisions /problems/{id}/statuses /api/v1/findings/{id}/reviews /api/v1/problems/{id}/statuses",
    "admin": "/api/v1/originals /api/v1/findings/{id}/example",
}
ROLE_OF = {path: role for role, paths in NEEDED.items() for path in paths.split()}
ROUTES = review_routes([Mock()], Reviewers(Mock(), TOKENS, on_loopback=True, people=Mock()))


def of(name):
    return {"Authorization": f"Bearer {TOKENS[name]}"}


@pytest.fixture
def visit(database, new_database):
    """Both projects have a conversation 1001, with other words. Nobody but `stranger` is in `default`."""
    payments = new_database()
    for each, words in (database, "salaries"), (payments, "refunds"):
        events = b.events_of([b.request({"role": "user", "content": words}, b.asks("a"), b.NUDGE)], "1001")
        Auditor(Store.on(each).audit, Policy()).audit(b.records_of(events), imported=True)
    project = Project("payments", AsyncStore(lambda: payments), Senders(), {role: role for role in ROLES})

    async def run(test):
        async with site_client(database, tokens=TOKENS, members={"stranger": "admin"}, others=[project]) as client:
            await test(client, payments)

    return lambda test: asyncio.run(run(test))


def test_every_route_is_classed():
    paths = {route.path.removeprefix("/p/{project}") or "/" for route in ROUTES}
    assert paths == OF_THE_SITE | ROLE_OF.keys()
    assert {route.method for route in ROUTES if ROLE_OF.get(route.path) == "viewer"} == {"GET"}


def test_each_role_gets_only_its_routes_and_to_others_a_project_is_not_there(visit):
    @visit
    async def test(client, payments):
        async def ask(route, base, name):
            path = base + route.path.replace("{id}", "0" * 32)
            answer = await client.request(route.method, path, headers=name and of(name), allow_redirects=False)
            return answer.status, re.sub(r"next=[^\"]*", "", await answer.text())

        for route in (each for each in ROUTES if each.path in ROLE_OF):
            for name in ROLES:
                status, text = await ask(route, "/p/payments", name)
                is_refused = ROLES.index(name) < ROLES.index(ROLE_OF[route.path])
                assert (status == 403 and "needs the role" in text) == is_refused, (route, name)
                assert status < 500 and "nothing at this address" not in text, (route, name)
                assert (await ask(route, "", name))[0] == (303 if route.path == "/" else 404), (route, name)
            hidden = await ask(route, "/p/payments", "stranger")
            assert hidden == await ask(route, "/p/nothing", "stranger") and hidden[0] == 404, route
            assert [(await ask(route, base, None))[0] for base in ("/p/payments", "/p/nothing")] == [401, 401]


@pytest.mark.parametrize("name", ROLES)
def test_every_link_stays_in_the_project_and_is_open_to_whom_it_is_shown(visit, name):
    @visit
    async def test(client, payments):
        seen, waiting, words, forms = set(), ["/p/payments"], "", set()
        while waiting and len(seen) < 150:
            seen.add(link := waiting.pop(0))
            answer = await client.get(link.replace("&amp;", "&"), headers=of(name))
            assert answer.status == 200, link
            words += (page := await answer.text())
            forms |= set(re.findall(r'method="post" action="([^"?]*)', page))
            found = re.findall(r'(?:href|src)="(/[^"#]*)', page)
            waiting += [each for each in dict.fromkeys(found) if each not in seen and each not in waiting]
            waiting = [each for each in waiting if not each.startswith("/reviewer") and each.count("&") < 2]
        assert {each for each in seen | forms if not each.startswith(("/p/payments", "/static/"))} == set()
        assert ("refunds" in words, "salaries" in words) == (True, False)
        assert ("Was it right to block this?" in words) == (name != "viewer")
        assert any("/originals" in each for each in seen) == (name == "admin")


def test_a_decision_is_recorded_in_its_project_and_leads_back_into_it(visit, database):
    @visit
    async def test(client, payments):
        await client.post("/sign-in", data={"token": TOKENS["reviewer"]})
        [mark] = re.findall(r'name="seen" value="([^"]+)', await (await client.get("/p/payments/queue")).text())
        form = {"csrf": await csrf_of(client), "seen": mark, "decision": "correct"}
        answer = await client.post("/p/payments/decisions", data=form, allow_redirects=False)
        assert answer.headers["Location"].startswith("/p/payments/queue")
        assert [list(each.rows("SELECT reviewer FROM reviews")) for each in (database, payments)] == [
            [],
            [("reviewer",)],
        ]


def test_a_download_is_on_record_until_its_conversation_is_erased(visit):
    @visit
    async def test(client, payments):
        [(digest,)] = payments.rows("SELECT lower(hex(digest)) FROM stored_events")
        answer = await client.get(
            f"/p/payments/api/v1/originals?conversation=1001&digest={digest}", headers=of("admin")
        )
        assert b"refunds" in await answer.read()
        query = "SELECT downloaded_by, conversation, event, digest FROM downloads"
        assert list(payments.rows(query)) == [("admin", "1001", "e0", digest)]
        erase(payments, ["1001"], by="admin", now=b.START * 10**6)
        assert list(payments.rows(query)) == []


@pytest.mark.parametrize(
    ("members", "identity", "role"),
    [
        (None, Identity("reviewer", "on-call"), "admin"),
        (None, Identity("person", "a@example.com"), None),
        ({}, Identity("owner", "root"), "admin"),
        ({"A@example.com": "viewer", "group:pay": "reviewer"}, Identity("person", "a@example.com"), "viewer"),
        (
            {"a@example.com": "viewer", "group:pay": "reviewer"},
            Identity("person", "a@example.com", ("pay",)),
            "reviewer",
        ),
        ({"on-call": "admin"}, Identity("person", "on-call"), None),
    ],
)
def test_a_role_is_the_highest_that_is_given_to_this_very_identity(members, identity, role):
    assert Project("payments", None, None, members).role_of(identity, ["on-call"]) == role
