"""Signing in, against a provider whose tokens the tests choose. `make reviewing` has a real one."""

import asyncio
import time
from base64 import urlsafe_b64encode
from hashlib import sha256
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from joserfc import jwt
from joserfc.jwk import ECKey, KeySet, OctKey

from tests.web.sites import csrf_of, site_client
from toolwitness.settings.model import OidcSettings
from toolwitness.web.async_store import AsyncStore
from toolwitness.web.auth.oidc import IdentityProvider
from toolwitness.web.auth.people import SESSION_SECONDS, People

SECRET = "a-made-up-secret-of-some-length-0123"
MEMBERS = {"group:payments": "reviewer", "b@example.com": "viewer"}


def new_key():
    return ECKey.generate_key(auto_kid=True)


@pytest.fixture
def visit(database):
    idp = SimpleNamespace(key=new_key(), signer=None, claims={}, asked=None, later=0)

    async def discovery(request):
        ends = {name: f"{idp.url}/{name}" for name in ("authorization_endpoint", "token_endpoint", "jwks_uri")}
        return web.json_response({"issuer": idp.url, **ends})

    async def keys(request):
        return web.json_response(KeySet([idp.key]).as_dict())

    async def token(request):
        proof = urlsafe_b64encode(sha256((await request.post())["code_verifier"].encode()).digest()).decode()
        if proof.rstrip("=") != idp.asked["code_challenge"]:
            return web.json_response({"error": "invalid_grant"}, status=400)
        claims = {"iss": idp.url, "aud": "audit", "sub": "17", "nonce": idp.asked["nonce"], "groups": ["payments", "x"]}
        claims |= {
            "iat": int(time.time()),
            "exp": int(time.time()) + 60,
            "email": "a@example.com",
            "email_verified": True,
        }
        algorithm, key = idp.signer or ("ES256", idp.key)
        signed = jwt.encode({"alg": algorithm, "kid": idp.key.kid}, claims | idp.claims, key)
        return web.json_response({"access_token": "a", "token_type": "Bearer", "id_token": signed})

    async def run(test):
        def clock():
            return int((time.time() + idp.later) * 10**6)

        async def begin():
            answer = await client.get("/sign-in/start?next=/queue", allow_redirects=False)
            idp.asked = dict(parse_qsl(urlsplit(answer.headers["Location"]).query))
            return f"/sign-in/callback?code=c&state={idp.asked['state']}"

        app = web.Application()
        app.add_routes([web.get("/.well-known/openid-configuration", discovery), web.get("/jwks_uri", keys)])
        app.add_routes([web.post("/token_endpoint", token)])
        async with TestServer(app) as server:
            idp.url, idp.begin = f"http://127.0.0.1:{server.port}", begin
            provider = IdentityProvider(
                OidcSettings(issuer=idp.url, client_id="audit", client_secret=SECRET), MEMBERS, clock
            )
            people = People(AsyncStore(lambda: database, clock=clock), provider)
            async with site_client(database, members=MEMBERS, people=people, clock=clock) as client:
                await test(client, idp)

    return lambda test: asyncio.run(run(test))


def test_a_member_of_a_group_gets_in_across_a_change_of_keys_until_signed_out_or_too_late(visit):
    @visit
    async def test(client, idp):
        for ending in "sign out", "wait":
            assert "/sign-in/start?next=%2Fqueue" in await (await client.get("/queue")).text()
            idp.key = new_key()
            page = await client.get(await idp.begin())
            assert (page.status, page.url.path, "a@example.com" in await page.text()) == (200, "/queue", True)
            copied = {cookie.key: cookie.value for cookie in client.session.cookie_jar}
            if ending == "wait":
                idp.later = SESSION_SECONDS
            else:
                await client.post("/sign-out", data={"csrf": await csrf_of(client)})
            assert (await client.get("/queue", cookies=copied)).status == 401


@pytest.mark.parametrize(
    "wrong",
    [
        {"claims": {"exp": 1_700_000_000}},
        {"claims": {"nonce": "of an earlier sign-in"}},
        {"claims": {"aud": "another-client"}},
        {"claims": {"iss": "https://login.example.com"}},
        {"claims": {"email": "group:payments"}},
        {"signer": ("ES256", new_key())},
        {"signer": ("HS256", OctKey.import_key(SECRET))},
    ],
    ids=["expired", "replayed", "for another", "from another", "named as a group", "foreign key", "our own secret"],
)
def test_a_wrong_token_signs_nobody_in(visit, wrong):
    @visit
    async def test(client, idp):
        vars(idp).update(wrong)
        assert (await client.get(await idp.begin())).status == 403
        assert (await client.get("/queue")).status == 401


def test_an_answer_counts_once_and_only_in_the_browser_that_asked_in_time(visit):
    @visit
    async def test(client, idp):
        callback = await idp.begin()
        assert (await client.get(callback + "x")).status == 403
        idp.later = 601
        assert (await client.get(callback)).status == 403
        idp.later = 0
        assert [(await client.get(callback)).status for _ in range(2)] == [200, 403]


def test_an_address_that_is_not_verified_gives_no_role(visit):
    @visit
    async def test(client, idp):
        idp.claims = {"email": "b@example.com", "email_verified": False, "groups": []}
        page = await client.get(await idp.begin())
        assert (page.status, "signed in as 17" in await page.text()) == (404, True)
