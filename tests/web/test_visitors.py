import asyncio

import pytest

from tests.web.serving import Served, receivers_of
from tests.web.sites import csrf_of, site_client, visiting
from toolwitness.events.times import SECOND
from toolwitness.services.caller import system_user
from toolwitness.web.auth.sessions import SESSION_SECONDS
from toolwitness.web.intake.routes import intake_routes

TOKENS = {"심사 a": "a" * 20, "b": "b" * 20}
GUARDED = ["/", "/queue", "/reviewer", f"/findings/{'0' * 32}", "/api/v1/findings", "/api/v1/originals"]


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


async def statuses(client, headers=None):
    return {(await client.get(path, headers=headers)).status for path in GUARDED}


async def post(client, path, headers=None, **form):
    return await client.post(path, data=form, headers=headers, allow_redirects=False)


@visiting(public_url="https://audit.example")
async def test_without_tokens_only_this_machine_gets_in(client, database):
    assert system_user() in await (await client.get("/reviewer")).text()
    for headers in [
        {"Host": "audit.example"},
        {"Origin": "https://site.example"},
        {"Origin": "null"},
        {"X-Forwarded-For": "192.0.2.1"},
        {"Forwarded": "for=192.0.2.1"},
    ]:
        assert await statuses(client, headers) == {403}


@visiting(on_loopback=False)
async def test_off_loopback_without_tokens_all_is_closed_and_says_what_to_set(client, database):
    assert await statuses(client) == {403}
    assert "TOOLWITNESS_REVIEWER_TOKENS" in await (await client.get("/")).text()


@visiting()
async def test_a_local_reviewer_chooses_a_name_and_is_sent_on_within_this_site(client, database):
    csrf = await csrf_of(client)
    assert (await post(client, "/reviewer", csrf=csrf, name="x" * 101)).status == 400
    for onward in ["/queue?tool=a", "//site.example", "/\\site.example", "/\t/site.example", "https://site.example"]:
        answer = await post(client, "/reviewer", csrf=csrf, name="심사;<b>", next=onward)
        assert answer.headers["Location"] == (onward if onward.startswith("/queue") else "/")
    assert "심사;&lt;b&gt;" in await (await client.get("/reviewer")).text()


@visiting()
async def test_a_form_without_this_browsers_proof_is_refused_and_its_note_handed_back(client, database):
    earlier = await csrf_of(client)
    client.session.cookie_jar.clear()
    for csrf in "", "é", earlier:
        answer = await post(client, "/decisions", csrf=csrf, decision="correct", note="메모</textarea>")
        assert answer.status == 403
        assert "메모&lt;/textarea&gt;" in await answer.text()


@visiting()
async def test_an_oversize_form_is_refused(client, database):
    assert (await post(client, "/decisions", note="x" * 2**20)).status == 413
    assert (await client.post("/decisions", data="a=1&" * 6000)).status == 413


@visiting(tokens=TOKENS, routes=intake_routes(receivers_of(Served(), "ingest")))
async def test_each_token_opens_only_its_own_door(client, database):
    for headers in None, bearer(""), bearer("ingest"), bearer("a" * 19):
        assert await statuses(client, headers) == {401}
    assert (await post(client, "/sign-in", token="ingest")).status == 403
    assert (await client.get("/api/v1/findings", headers=bearer(TOKENS["b"]))).status == 200
    assert (await client.post("/v1/events", data="{}", headers=bearer(TOKENS["b"]))).status == 401


@visiting(tokens=TOKENS, on_loopback=False, public_url="https://audit.example")
async def test_a_token_does_not_excuse_another_host_or_origin(client, database):
    token, public = bearer(TOKENS["b"]), {"Host": "audit.example", "Origin": "https://audit.example"}
    assert (await client.get("/", headers=token | public)).status == 200
    assert await statuses(client, token | {"Host": "site.example"}) == {403}
    assert await statuses(client, token | public | {"Origin": "https://site.example"}) == {403}
    assert (await post(client, "/sign-in", {"Origin": "https://site.example"}, token=TOKENS["b"])).status == 403
    assert "Secure" in (await post(client, "/sign-in", public, token=TOKENS["b"])).headers["Set-Cookie"]


@visiting(tokens=TOKENS)
async def test_signing_in_and_out(client, database):
    assert 'name="next" value="/queue?tool=a"' in await (await client.get("/queue?tool=a")).text()
    assert "my note" in await (await post(client, "/decisions", note="my note")).text()
    cookie = (await post(client, "/sign-in", token=TOKENS["심사 a"])).headers["Set-Cookie"]
    assert "HttpOnly" in cookie and "SameSite=Lax" in cookie and TOKENS["심사 a"] not in cookie
    assert "심사 a" in await (await client.get("/reviewer")).text()
    assert (await post(client, "/sign-out")).status == 403
    assert (await post(client, "/sign-out", csrf=await csrf_of(client))).status == 303
    assert await statuses(client) == {401}


@pytest.mark.parametrize(
    ("restarted", "forged", "status"),
    [
        ({}, False, 303),
        ({}, True, 401),
        ({"tokens": {"b": "c" * 20}}, False, 401),
        ({"clock": lambda: SESSION_SECONDS * SECOND}, False, 401),
    ],
)
def test_a_session_and_its_forms_outlive_a_restart_but_not_its_token_or_its_time(database, restarted, forged, status):
    async def visit():
        site = {"tokens": TOKENS, "clock": lambda: 0}
        async with site_client(database, **site) as client:
            await post(client, "/sign-in", token=TOKENS["b"])
            csrf = await csrf_of(client)
            cookies = "; ".join(f"{each.key}={each.value}" for each in client.session.cookie_jar)
        async with site_client(database, **site | restarted) as client:
            sent = cookies.replace(f"={SESSION_SECONDS}:", f"=9{SESSION_SECONDS}:") if forged else cookies
            assert (await post(client, "/sign-out", {"Cookie": sent}, csrf=csrf)).status == status

    asyncio.run(visit())


@visiting()
async def test_every_answer_is_protected_and_a_refusal_suits_its_reader(client, database):
    for path, status, media_type in [
        ("/", 200, "text/html"),
        ("/absent", 404, "text/html"),
        ("/static/absent.css", 404, "text/html"),
        ("/decisions", 405, "text/html"),
        ("/api/v1/findings", 200, "application/json"),
        ("/api/v1/sql", 404, "application/json"),
    ]:
        answer = await client.get(path)
        assert (answer.status, answer.content_type) == (status, media_type)
        assert "default-src 'none'" in answer.headers["Content-Security-Policy"]
        assert (answer.headers["X-Content-Type-Options"], answer.headers["Cache-Control"]) == ("nosniff", "no-store")


def test_signing_out_ends_that_session_for_good_and_no_other(database):
    async def visit():
        site, sessions = {"tokens": TOKENS, "clock": lambda: 0}, []
        async with site_client(database, **site) as client:
            for _ in range(2):
                cookie, _ = (await post(client, "/sign-in", token=TOKENS["b"])).cookies.values()
                sessions.append({"Cookie": f"{cookie.key}={cookie.value}"})
            await post(client, "/sign-out", csrf=await csrf_of(client))
        async with site_client(database, **site) as client:
            assert (await client.get("/reviewer", headers=sessions[0])).status == 200
            assert await statuses(client, sessions[1]) == {401}

    asyncio.run(visit())


def test_guessing_is_throttled_for_that_client_alone_and_for_a_minute(database):
    now = 0

    async def visit():
        nonlocal now
        async with site_client(
            database, tokens=TOKENS, public_url="https://audit.example", clock=lambda: now
        ) as client:

            async def status(token, hops):
                return (await client.get("/reviewer", headers=bearer(token) | {"X-Forwarded-For": hops})).status

            assert {await status("outdated", "192.0.2.1") for _ in range(12)} == {401}
            guesses = [await status(f"guess {n}", f"192.0.2.{n}, 2001:db8::{n}") for n in range(11)]
            assert guesses == [401] * 10 + [429]
            assert await status(TOKENS["b"], "[2001:db8::99]:443") == 429
            assert await status(TOKENS["b"], "192.0.2.1") == 200
            now = 60 * SECOND
            assert await status(TOKENS["b"], "2001:db8::1") == 200

    asyncio.run(visit())
