"""Who is reviewing, and proof that a form came from a page of ours.

A session is a signed cookie, and the store keeps only those that were signed out. So a restart or another replica
signs nobody out and spoils no open page.
"""

import asyncio
import hmac
import secrets
from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from aiohttp import hdrs, web
from aiohttp.http import HttpProcessingError
from multidict import MultiDict

from toolwitness.events.times import SECOND
from toolwitness.findings.review import is_reviewer_name
from toolwitness.store.reviews import system_user
from toolwitness.store.sign_outs import add_sign_out, is_signed_out
from toolwitness.web.access import bearer_token, host_name, is_local, is_local_name, same_secret
from toolwitness.web.async_store import AsyncStore
from toolwitness.web.refusals import Refusal, too_large
from toolwitness.web.throttle import Throttle, client_address

SESSION_SECONDS = 30 * 24 * 3600

_BROWSER, _SESSION, _NAME = "toolwitness_browser", "toolwitness_session", "toolwitness_name"
_KNOWN = "toolwitness_known"  # proves that this browser has signed in before, and opens nothing
_LASTING_SECONDS = 365 * 24 * 3600
_BODY_SECONDS = 30
_FORM_FIELDS = 5000
_PROXY_HEADERS = ("Forwarded", "Via", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-IP")
_SET_TOKENS = 'Set TOOLWITNESS_REVIEWER_TOKENS, such as {"NAME": "A-LONG-RANDOM-TOKEN"}, and start the server again.'


class Visitor(NamedTuple):
    name: str
    csrf: str
    origin: str  # this server, as the visitor reaches it


_VISITOR = web.RequestKey("visitor", Visitor)
_COOKIES = web.RequestKey("cookies", list[Callable[[web.StreamResponse], None]])


def visitor_of(request: web.Request) -> Visitor | None:
    return request.get(_VISITOR)


class Reviewers:
    """Those who have a token; or, if there are no tokens and the server is on loopback, this machine."""

    def __init__(
        self,
        store: AsyncStore,
        tokens: Mapping[str, str],
        *,
        on_loopback: bool,
        public_url: str | None = None,
    ) -> None:
        self.need_tokens = bool(tokens)
        self.closed = not tokens and not on_loopback
        self._tokens = tokens
        self._public = urlsplit(public_url.lower()) if public_url else None
        self._store = store
        self._throttle = Throttle(store.clock)

    async def admit(self, request: web.Request) -> None:
        """The rule of the pages and the API. It sets the visitor."""
        await self.approach(request)
        if not self.need_tokens:
            chosen = unquote(request.cookies.get(_NAME, ""))
            name: str | None = chosen if is_reviewer_name(chosen) else system_user()
        elif (token := bearer_token(request)) is not None:
            name = self._owner(request, token)
        else:
            name = await self._signed_in(request.cookies.get(_SESSION, ""))
        if name is None:
            raise Refusal(
                HTTPStatus.UNAUTHORIZED,
                "A reviewer's token is missing or wrong. Sign in, or send it as `Authorization: Bearer TOKEN`.",
                {hdrs.WWW_AUTHENTICATE: "Bearer"},
            )
        if not (browser := request.cookies.get(_BROWSER)):
            browser = secrets.token_urlsafe()
            set_cookie(request, _BROWSER, browser, _LASTING_SECONDS)
        public = self._public if self.need_tokens else None
        origin = f"{public.scheme}://{public.netloc}" if public else str(request.url.origin())
        request[_VISITOR] = Visitor(name, _signature(self._tokens.get(name, ""), f"form {browser}"), origin)

    async def approach(self, request: web.Request) -> None:
        """The rule of the sign-in form: all that is asked of a request but who sends it."""
        if self.closed:
            raise _forbidden(f"This server listens beyond loopback, so its pages and API are closed. {_SET_TOKENS}")
        if not self.need_tokens:
            if not is_local(request) or any(header in request.headers for header in _PROXY_HEADERS):
                raise _forbidden(
                    "This is open only to this machine, as localhost or 127.0.0.1, and not through a proxy or to "
                    f"other sites' pages. Do others need it? {_SET_TOKENS}"
                )
            return
        if not (is_local_name(host_name(request)) or self._by_public_name(request)):
            raise _forbidden(
                "The server does not know itself by this name. Set TOOLWITNESS_PUBLIC_URL to the address that "
                "reviewers use, such as https://audit.example.com."
            )
        origins = [None, f"http://{request.headers.get(hdrs.HOST)}"]
        if public := self._public:
            default_port = ":443" if public.scheme == "https" else ":80"
            origins.append(f"{public.scheme}://{public.netloc.removesuffix(default_port)}")
        if request.headers.get(hdrs.ORIGIN) not in origins:
            raise _forbidden("Another site's page sent this. If that site is this one, set TOOLWITNESS_PUBLIC_URL.")

    def sign_in(self, request: web.Request, token: str) -> bool:
        if (name := self._owner(request, token.strip())) is None:
            return False
        claim = f"{quote(name, safe='')}:{self._store.clock() // SECOND + SESSION_SECONDS}:{secrets.token_hex(16)}"
        set_cookie(request, _SESSION, f"{claim}:{self._seal(name, claim)}", SESSION_SECONDS)
        set_cookie(request, _KNOWN, _signature(self._tokens[name], "known"), _LASTING_SECONDS)
        return True

    async def sign_out(self, request: web.Request) -> None:
        session = request.cookies.get(_SESSION, "")
        await self._store.run(lambda database: add_sign_out(database, session))
        set_cookie(request, _SESSION, "", 0)

    def rename(self, request: web.Request, name: str) -> None:
        set_cookie(request, _NAME, quote(name, safe=""), _LASTING_SECONDS)

    def _owner(self, request: web.Request, token: str) -> str | None:
        client = self._client(request)
        self._throttle.check(client)
        owner = next(iter([name for name, own in self._tokens.items() if same_secret(token, own)]), None)
        if owner is None:
            self._throttle.count(client, token)
        return owner

    def _client(self, request: web.Request) -> str:
        """A browser that has signed in before is throttled apart, so no stranger at its address can lock it out."""
        proof = request.cookies.get(_KNOWN, "")
        if any(same_secret(proof, _signature(token, "known")) for token in self._tokens.values()):
            return proof
        return client_address(request, proxied=self._public is not None)

    async def _signed_in(self, session: str) -> str | None:
        claim, _, seal = session.rpartition(":")
        quoted, _, rest = claim.partition(":")
        name, expiry = unquote(quoted), rest.partition(":")[0]
        genuine = name in self._tokens and same_secret(seal, self._seal(name, claim))
        if not genuine or self._store.clock() // SECOND >= int(expiry):
            return None
        return None if await self._store.run(lambda database: is_signed_out(database, session)) else name

    def _seal(self, name: str, claim: str) -> str:
        """Keyed by the reviewer's token, so changing that ends all of their sessions."""
        return _signature(self._tokens[name], f"session {claim}")

    def _by_public_name(self, request: web.Request) -> bool:
        return self._public is not None and host_name(request) == self._public.hostname


def set_cookie(request: web.Request, name: str, value: str, seconds: int) -> None:
    """Have the response to this request set a cookie."""
    # A proxy may rewrite the Host, but it leaves the Origin of a form alone.
    secure = request.headers.get(hdrs.ORIGIN, "").startswith("https:")
    request.setdefault(_COOKIES, []).append(
        # Lax, so that a link in an alert opens signed in. No GET changes anything.
        lambda response: response.set_cookie(name, value, max_age=seconds, httponly=True, samesite="Lax", secure=secure)
    )


def hand_over_cookies(request: web.Request, response: web.StreamResponse) -> None:
    for add_to in request.get(_COOKIES, ()):
        add_to(response)


async def checked_form(request: web.Request) -> MultiDict[str]:
    form, visitor = await read_form(request), visitor_of(request)
    if visitor is None or not same_secret(form.get("csrf", ""), visitor.csrf):
        raise _forbidden(
            "Nothing was recorded, because the form does not match this browser's cookie. Allow cookies for this "
            "site, go back, reload the page, and try again."
        )
    return form


async def read_form(request: web.Request) -> MultiDict[str]:
    text = (await read_body(request)).decode(errors="replace")
    try:
        return MultiDict(parse_qsl(text, keep_blank_values=True, max_num_fields=_FORM_FIELDS))
    except ValueError:
        raise too_large(f"The form has more than {_FORM_FIELDS:,} fields.") from None


async def read_body(request: web.Request) -> bytes:
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            return await request.read()
    except web.HTTPRequestEntityTooLarge:
        raise too_large(f"The body is larger than {request.client_max_size:,} bytes.") from None
    except (TimeoutError, ConnectionError, HttpProcessingError, web.RequestPayloadError):
        raise Refusal(HTTPStatus.BAD_REQUEST, "The body broke off. Send it again.") from None


def _signature(key: str, text: str) -> str:
    return hmac.digest(key.encode(), text.encode(errors="replace"), "sha256").hex()


def _forbidden(message: str) -> Refusal:
    return Refusal(HTTPStatus.FORBIDDEN, message)
