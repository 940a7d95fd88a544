"""The access token, and the guests of a demo."""

import asyncio
import re
import stat
from unittest.mock import Mock

import pytest

from tests.web.sites import csrf_of, site_client, visiting
from tests.web.test_visitors import TOKENS, bearer, post, statuses
from toolwitness.server.access import access_token
from toolwitness.services.caller import system_user
from toolwitness.web.access import anyone
from toolwitness.web.app import probe_routes
from toolwitness.web.auth.visitors import Reviewers
from toolwitness.web.reviewing import review_routes

TOKEN = "t" * 64


async def follow(client, token):
    return await client.get(f"/sign-in?token={token}", allow_redirects=False)


@visiting(access_token=TOKEN)
async def test_no_route_but_the_way_in_answers_a_stranger(client, database):
    routes = review_routes([Mock()], Reviewers(None, {}, on_loopback=True, access_token=TOKEN))
    assert [route.path for route in routes if route.rule is anyone] == ["/api/v1/openapi.json", "/static/{name}"]
    for route in routes:
        if route.rule is not anyone and route.path != "/sign-in":
            for headers in None, bearer(""), bearer(TOKEN[1:]):
                answer = await client.request(route.method, re.sub(r"\{\w+}", "0", route.path), headers=headers)
                assert answer.status == 401, route
    page = await (await client.get("/queue")).text()
    assert "link that <code>toolwitness serve</code> printed" in page and "access.token" in page
    assert TOKEN not in page


@visiting(access_token=TOKEN)
async def test_the_link_only_ever_redirects_and_its_session_can_be_ended(client, database):
    refused = await follow(client, "outdated")
    assert refused.status == 303 and "outdated" not in refused.headers["Location"]
    assert "That link is not" in await (await client.get(refused.headers["Location"])).text()
    assert await statuses(client) == {401}

    answer = await follow(client, TOKEN)
    assert (answer.status, answer.headers["Location"]) == (303, "/")
    assert TOKEN not in str(answer.headers)
    assert system_user() in await (await client.get("/reviewer")).text()
    await post(client, "/reviewer", csrf=await csrf_of(client), name="night shift")
    assert "night shift" in await (await client.get("/")).text()
    await post(client, "/sign-out", csrf=await csrf_of(client))
    assert await statuses(client) == {401}
    assert (await post(client, "/sign-in", token=f" {TOKEN}\n", next="/queue")).headers["Location"] == "/queue"


@visiting(access_token=TOKEN, on_loopback=False)
async def test_wrong_guesses_never_shut_the_owner_out_and_other_sites_stay_out(client, database):
    assert {(await client.get("/", headers=bearer(n))).status for n in range(20)} == {401}
    assert (await client.get("/api/v1/findings", headers=bearer(TOKEN))).status == 200
    for other in {"Host": "site.example"}, {"Origin": "http://127.0.0.1:1"}:
        assert await statuses(client, bearer(TOKEN) | other) == {403}


@visiting(tokens=TOKENS, access_token=TOKEN, is_public=lambda database: True)
async def test_reviewers_tokens_close_every_other_way_in_and_never_travel_in_an_address(client, database):
    for token in TOKEN, TOKENS["b"]:
        await follow(client, token)
    assert await statuses(client) == await statuses(client, bearer(TOKEN)) == {401}


@visiting(tokens=TOKENS)
async def test_signing_in_again_replaces_the_browsers_session(client, database):
    for name, token in TOKENS.items():
        await post(client, "/sign-in", token=token)
        assert f"<strong>{name}</strong>" in await (await client.get("/reviewer")).text()


@pytest.mark.parametrize(
    ("public", "headers", "status"),
    [([True, True], {}, 200), ([True, False], {}, 401), ([False], {}, 401), ([], {"Via": "1.1 proxy"}, 401)],
)
def test_a_guest_sees_only_what_was_public_before_and_after_it_was_read(database, public, headers, status):
    async def visit():
        async with site_client(database, access_token=TOKEN, is_public=lambda _: public.pop(0)) as client:
            assert (await client.get("/api/v1/findings", headers=headers)).status == status

    asyncio.run(visit())


def test_the_token_is_kept_for_its_owner_alone_and_replaced_if_others_could_read_it(tmp_path):
    file = tmp_path / "new" / "access.token"
    first = access_token(file)
    assert access_token(file) == first == file.read_text().strip()
    assert [stat.S_IMODE(path.stat().st_mode) for path in (file, file.parent)] == [0o600, 0o700]
    file.chmod(0o644)
    assert first != access_token(file) == file.read_text().strip()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    for damaged in b"", b"short", b"\xff" * 99:
        file.write_bytes(damaged)
        assert re.fullmatch("[0-9a-f]{64}", token := access_token(file)) and file.read_text() == f"{token}\n"


def test_a_token_that_cannot_be_kept_still_guards(tmp_path, caplog):
    (tmp_path / "file").touch()
    assert len({access_token(tmp_path / "file" / "access.token") for _ in range(2)}) == 2
    assert "lasts until this server stops" in caplog.text


def test_only_the_owner_is_told_why_the_server_is_not_ready(database):
    reviewers = Reviewers(Mock(), {}, on_loopback=True, access_token=TOKEN)
    routes = probe_routes(Mock(trouble=lambda: "The store quoted a row."), None, reviewers.is_trusted)

    async def visit():
        async with site_client(database, routes=routes) as client:
            return [await (await client.get("/readyz", headers=each)).text() for each in (None, bearer(TOKEN))]

    assert asyncio.run(visit()) == ["not ready\n", "not ready: The store quoted a row.\n"]
