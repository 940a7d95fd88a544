"""Turns a token, or the cookie that was given for one, into whose it is.

A session is a signed cookie, and the store keeps only those that were signed out. So a restart or another replica
signs nobody out and spoils no open page.
"""

import hmac
import secrets
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from aiohttp import hdrs, web

from toolwitness.events.times import SECOND
from toolwitness.store.writes.sign_outs import add_sign_out, is_signed_out
from toolwitness.web.access import same_secret
from toolwitness.web.async_store import AsyncStore
from toolwitness.web.auth.throttle import Throttle, client_address

SESSION_SECONDS = 30 * 24 * 3600
LASTING_SECONDS = 365 * 24 * 3600

_SESSION = "session"
_KNOWN = "known"  # proves that this browser has signed in before, and opens nothing
_COOKIES = web.RequestKey("cookies", list[Callable[[web.StreamResponse], None]])


HTTPS = web.RequestKey("https", bool)  # the browser is known to use TLS, though its request has no Origin


class OpenSession(NamedTuple):
    name: str  # of its token
    note: str


class Sessions:
    def __init__(self, store: AsyncStore, tokens: Mapping[str, str], *, throttled: bool, proxied: bool) -> None:
        """`tokens` are by name. Those that people chose may be guessable, and so are `throttled`."""
        self._store = store
        self._tokens = tokens
        self._throttle = Throttle(store.clock) if throttled else None
        self._proxied = proxied

    def holder(self, request: web.Request, token: str) -> str | None:
        """Return the token's name. Raises a Refusal if this client has guessed too often."""
        name = next(iter([name for name, own in self._tokens.items() if same_secret(token, own)]), None)
        if self._throttle:
            self._throttle.check(client := self._client(request))
            if name is None:
                self._throttle.count(client, token)
        return name

    async def signed_in(self, request: web.Request) -> OpenSession | None:
        for name, session in self._cookies(request, _SESSION).items():
            claim, _, seal = session.rpartition(":")
            genuine = same_secret(seal, self.signature(name, f"session {claim}"))
            if genuine and self._store.clock() // SECOND < int(claim.partition(":")[0]):
                is_over = await self._store.run(partial(is_signed_out, session=session))
                return None if is_over else OpenSession(name, claim.rpartition(":")[2])
        return None

    def begin(self, request: web.Request, name: str, seconds: int = SESSION_SECONDS, note: str = "") -> None:
        """`note` is kept in the cookie, and has no colon."""
        self._forget(request)
        claim = f"{self._store.clock() // SECOND + seconds}:{secrets.token_hex(16)}:{note}"
        session = f"{claim}:{self.signature(name, f'session {claim}')}"
        set_cookie(request, self._cookie_name(_SESSION, name), session, seconds)
        if self._throttle:
            set_cookie(request, self._cookie_name(_KNOWN, name), self.signature(name, _KNOWN), LASTING_SECONDS)

    async def end(self, request: web.Request) -> None:
        for session in self._cookies(request, _SESSION).values():
            await self._store.run(partial(add_sign_out, session=session))
        self._forget(request)

    def signature(self, name: str | None, text: str) -> str:
        """Keyed by that name's token, so changing the token ends all of its sessions."""
        key = "" if name is None else self._tokens[name]
        return hmac.digest(key.encode(), text.encode(errors="replace"), "sha256").hex()

    def _forget(self, request: web.Request) -> None:
        for name in self._cookies(request, _SESSION):
            set_cookie(request, self._cookie_name(_SESSION, name), "", 0)

    def _client(self, request: web.Request) -> str:
        """A browser that has signed in before is throttled apart, so no stranger at its address can lock it out."""
        for name, proof in self._cookies(request, _KNOWN).items():
            if same_secret(proof, self.signature(name, _KNOWN)):
                return proof
        return client_address(request, proxied=self._proxied)

    def _cookies(self, request: web.Request, kind: str) -> dict[str, str]:
        found = {name: request.cookies.get(self._cookie_name(kind, name)) for name in self._tokens}
        return {name: value for name, value in found.items() if value}

    def _cookie_name(self, kind: str, name: str) -> str:
        """A browser shares its cookies among a host's ports, so each token's have names of their own."""
        return f"toolwitness_{kind}_{self.signature(name, 'cookie')[:12]}"


def set_cookie(request: web.Request, name: str, value: str, seconds: int) -> None:
    """Have the response to this request set a cookie."""
    # A proxy may rewrite the Host, but it leaves the Origin of a form alone.
    secure = request.get(HTTPS) or request.headers.get(hdrs.ORIGIN, "").startswith("https:")
    request.setdefault(_COOKIES, []).append(
        # Lax, so that a link in an alert opens signed in. No GET changes the store.
        lambda response: response.set_cookie(name, value, max_age=seconds, httponly=True, samesite="Lax", secure=secure)
    )


def hand_over_cookies(request: web.Request, response: web.StreamResponse) -> None:
    for add_to in request.get(_COOKIES, ()):
        add_to(response)
