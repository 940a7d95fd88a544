"""The sessions of those whom the identity provider signs in."""

import asyncio
from base64 import urlsafe_b64decode, urlsafe_b64encode
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from typing import Any

import orjson
from aiohttp import web

from toolwitness.events.times import SECOND
from toolwitness.events.values import excerpt
from toolwitness.web.access import Identity, same_secret
from toolwitness.web.async_store import AsyncStore
from toolwitness.web.auth.oidc import Flow, IdentityProvider
from toolwitness.web.auth.sessions import HTTPS, Sessions, set_cookie
from toolwitness.web.refusals import Refusal

SESSION_SECONDS = 12 * 3600  # groups are read at the sign-in, so this is how long a removal can take
_FLOW_SECONDS = 600
_FLOW = "toolwitness_flow"
_KEY = "oidc"
_LONGEST_ONWARD = 1500  # a cookie holds 4 KB


class People:
    def __init__(self, store: AsyncStore, provider: IdentityProvider) -> None:
        self.sessions = Sessions(store, {_KEY: provider.secret}, throttled=False, proxied=False)
        self._provider, self._clock = provider, store.clock
        self._threads = ThreadPoolExecutor(4, "toolwitness-sign-in")  # of its own, since strangers can keep them busy

    def signature(self, text: str) -> str:
        return self.sessions.signature(_KEY, text)

    async def signed_in(self, request: web.Request) -> Identity | None:
        if session := await self.sessions.signed_in(request):
            name, groups = _unpacked(session.note)
            return Identity("person", name, tuple(groups))
        return None

    async def start(self, request: web.Request, callback: str, onward: str) -> str:
        """The provider's address, to which the browser goes."""
        flow = Flow.new(callback, onward if len(onward) <= _LONGEST_ONWARD else "/")
        address = await asyncio.wrap_future(self._threads.submit(self._provider.address_for, flow))
        request[HTTPS] = callback.startswith("https:")
        claim = _packed([self._clock() // SECOND + _FLOW_SECONDS, *flow])
        set_cookie(request, _FLOW, f"{claim}:{self.signature(f'flow {claim}')}", _FLOW_SECONDS)
        return address

    async def finish(self, request: web.Request) -> str:
        """Begin the session, and return where the browser was going."""
        claim, _, seal = request.cookies.get(_FLOW, "").rpartition(":")
        expiry, *fields = _unpacked(claim if same_secret(seal, self.signature(f"flow {claim}")) else _packed([0]))
        if self._clock() // SECOND >= expiry or not same_secret(request.query.get("state", ""), fields[0]):
            raise Refusal(HTTPStatus.FORBIDDEN, "That sign-in is over, or was begun in another browser. Sign in again.")
        flow = Flow(*fields)
        request[HTTPS] = flow.callback.startswith("https:")
        set_cookie(request, _FLOW, "", 0)
        if not (code := request.query.get("code")):
            cause = excerpt(request.query.get("error", "no code"), 60)
            raise Refusal(HTTPStatus.FORBIDDEN, f"The identity provider did not sign you in ({cause}).")
        person = await asyncio.wrap_future(self._threads.submit(self._provider.identify, flow, code))
        self.sessions.begin(request, _KEY, SESSION_SECONDS, _packed([person.name, person.groups]))
        return flow.onward


def _packed(value: object) -> str:
    return urlsafe_b64encode(orjson.dumps(value)).decode().rstrip("=")


def _unpacked(text: str) -> Any:
    return orjson.loads(urlsafe_b64decode(f"{text}=="))
