"""Who is reviewing, and proof that a form came from a page of ours."""

import asyncio
import secrets
from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from aiohttp import hdrs, web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler
from multidict import MultiDict

from toolwitness.findings.review import is_reviewer_name
from toolwitness.services.caller import system_user
from toolwitness.store.engine.database import Database
from toolwitness.web.access import (
    ANONYMOUS,
    Identity,
    bearer_token,
    host_name,
    identity_of,
    is_local,
    is_local_name,
    same_secret,
)
from toolwitness.web.async_store import AsyncStore
from toolwitness.web.auth.sessions import LASTING_SECONDS, Sessions, set_cookie
from toolwitness.web.refusals import Refusal, too_large

if TYPE_CHECKING:  # it loads Authlib
    from toolwitness.web.auth.people import People

_BROWSER, _NAME = "toolwitness_browser", "toolwitness_name"
_OWNER = "owner"  # what the access token is called among the sessions' tokens
_BODY_SECONDS = 30
_FORM_FIELDS = 5000
_PROXY_HEADERS = ("Forwarded", "Via", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-IP")
_SET_TOKENS = 'Set TOOLWITNESS_REVIEWER_TOKENS, such as {"NAME": "A-LONG-RANDOM-TOKEN"}, and start the server again.'


class Visitor(NamedTuple):
    """What a page needs to know of whom it is drawn for."""

    name: str
    csrf: str
    origin: str  # this server, as the visitor reaches it


_VISITOR = web.RequestKey("visitor", Visitor)


def visitor_of(request: web.Request) -> Visitor | None:
    return request.get(_VISITOR)


class Reviewers:
    """Those who have one of `tokens`, or whom `people` knows. Without either, whoever has `access_token`. Without
    that, this machine.

    Beside an access token, this machine still gets in unasked for as long as `is_public` holds of the store.
    """

    def __init__(
        self,
        store: AsyncStore,
        tokens: Mapping[str, str],
        *,
        on_loopback: bool,
        public_url: str | None = None,
        access_token: str | None = None,
        is_public: Callable[[Database], bool] | None = None,
        people: "People | None" = None,
    ) -> None:
        self.people, self.token_names, self.are_named = people, list(tokens), bool(tokens or people)
        tokens = tokens or ({_OWNER: access_token} if access_token else {})
        self.need_tokens = bool(tokens or people)
        self.closed = not self.need_tokens and not on_loopback
        self._public = urlsplit(public_url.lower()) if public_url else None
        self._store = store
        self._is_public = is_public if on_loopback and not self.are_named else None
        # An access token is too long to guess, and a throttle would let another user of the machine shut its owner out.
        self._sessions = Sessions(store, tokens, throttled=self.are_named, proxied=self._public is not None)

    async def admit(self, request: web.Request) -> Identity:
        """The rule of the pages and the API. It sets the visitor."""
        await self.approach(request)
        holder = person = None
        if self.need_tokens and (token := bearer_token(request)) is not None:
            holder = self._sessions.holder(request, token)
        elif not (person := self.people and await self.people.signed_in(request)):
            holder = session.name if (session := await self._sessions.signed_in(request)) else None
        if person:
            identity = person
        elif holder is not None:
            identity = Identity("reviewer", holder) if self.are_named else Identity("owner", _chosen_name(request))
        elif await self._takes_as_guest(request):
            identity = Identity("guest", _chosen_name(request))
        else:
            raise self._unknown()
        if not (browser := request.cookies.get(_BROWSER)):
            browser = secrets.token_urlsafe()
            set_cookie(request, _BROWSER, browser, LASTING_SECONDS)
        form = f"form {browser}"
        csrf = self.people.signature(form) if person and self.people else self._sessions.signature(holder, form)
        request[_VISITOR] = Visitor(identity.name, csrf, self.origin_of(request))
        return identity

    def origin_of(self, request: web.Request) -> str:
        public = self._public if self.need_tokens else None
        return f"{public.scheme}://{public.netloc}" if public else str(request.url.origin())

    async def approach(self, request: web.Request) -> Identity:
        """The rule of the sign-in form: all that is asked of a request but who sends it."""
        if self.closed:
            raise _forbidden(f"This server listens beyond loopback, so its pages and API are closed. {_SET_TOKENS}")
        if self.need_tokens:
            self._check_site(request)
        elif not _is_direct(request):
            raise _forbidden(
                "This is open only to this machine, as localhost or 127.0.0.1, and not through a proxy or to "
                f"other sites' pages. Do others need it? {_SET_TOKENS}"
            )
        return ANONYMOUS

    async def answer(self, handler: Handler, request: web.Request) -> web.StreamResponse:
        """Run a handler. A guest's answer is withheld if the store stopped being public while it was read."""
        try:
            return await handler(request)
        finally:
            if identity_of(request).kind == "guest" and not await self._takes_as_guest(request):
                del request[_VISITOR]
                raise self._unknown()

    def is_trusted(self, request: web.Request) -> bool:
        """Whether this request would be admitted, as far as can be told while the store is down."""
        if not self.need_tokens:
            return _is_direct(request)
        try:
            return (token := bearer_token(request)) is not None and self._sessions.holder(request, token) is not None
        except Refusal:
            return False

    def sign_in(self, request: web.Request, token: str) -> bool:
        if (name := self._sessions.holder(request, token.strip())) is not None:
            self._sessions.begin(request, name)
        return name is not None

    async def sign_out(self, request: web.Request) -> None:
        await self._sessions.end(request)
        if self.people:
            await self.people.sessions.end(request)

    async def _takes_as_guest(self, request: web.Request) -> bool:
        if not self.need_tokens:
            return True
        if self._is_public and _is_direct(request):
            if await self._store.run(self._is_public):
                return True
            self._is_public = None
        return False

    def _unknown(self) -> Refusal:
        token = "A reviewer's token" if self.are_named else "The access token, from the file access.token,"
        return Refusal(
            HTTPStatus.UNAUTHORIZED,
            f"{token} is missing or wrong. Sign in, or send it as `Authorization: Bearer TOKEN`.",
            {hdrs.WWW_AUTHENTICATE: "Bearer"},
        )

    def _check_site(self, request: web.Request) -> None:
        public, host = self._public, host_name(request)
        if not (is_local_name(host) or (public and host == public.hostname)):
            raise _forbidden(
                "The server does not know itself by this name. Set TOOLWITNESS_PUBLIC_URL to the address that "
                "reviewers use, such as https://audit.example.com."
            )
        origins = [None, f"http://{request.headers.get(hdrs.HOST)}"]
        if public:
            default_port = ":443" if public.scheme == "https" else ":80"
            origins.append(f"{public.scheme}://{public.netloc.removesuffix(default_port)}")
        if request.headers.get(hdrs.ORIGIN) not in origins:
            raise _forbidden("Another site's page sent this. If that site is this one, set TOOLWITNESS_PUBLIC_URL.")


def _is_direct(request: web.Request) -> bool:
    return is_local(request) and not any(header in request.headers for header in _PROXY_HEADERS)


def choose_name(request: web.Request, name: str) -> None:
    set_cookie(request, _NAME, quote(name, safe=""), LASTING_SECONDS)


def _chosen_name(request: web.Request) -> str:
    chosen = unquote(request.cookies.get(_NAME, ""))
    return chosen if is_reviewer_name(chosen) else system_user()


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


def _forbidden(message: str) -> Refusal:
    return Refusal(HTTPStatus.FORBIDDEN, message)
