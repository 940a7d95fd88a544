"""Who is asking. Every route names a rule that says so or refuses, so none is open by oversight."""

import hmac
from collections.abc import Awaitable, Callable, Mapping
from hashlib import sha256
from http import HTTPStatus
from ipaddress import ip_address
from typing import Literal, NamedTuple, TypeAlias
from urllib.parse import urlsplit

from aiohttp import hdrs, web

from toolwitness.web.refusals import Refusal


class Identity(NamedTuple):
    """Who sent a request.

    A `reviewer` has one of the reviewers' tokens, and its name. The `owner` has the store's access token, and a
    `guest` is let in with no token; these two choose their names.
    """

    kind: Literal["anonymous", "sender", "guest", "owner", "reviewer"]
    name: str = ""


Rule: TypeAlias = Callable[[web.Request], Awaitable[Identity]]  # raises a Refusal

ANONYMOUS = Identity("anonymous")
IDENTITY = web.RequestKey("identity", Identity)


def identity_of(request: web.Request) -> Identity:
    """What the rule of the request's route gave."""
    return request[IDENTITY]


async def anyone(request: web.Request) -> Identity:
    """For routes that change nothing and tell nothing of what agents did."""
    return ANONYMOUS


def senders(token: str | None) -> Rule:
    """Whoever has the ingest token, or this machine if there is none."""

    async def rule(request: web.Request) -> Identity:
        _check_sender(token, bearer_token(request), lambda: is_local(request))
        return Identity("sender")

    return rule


def check_grpc_sender(token: str | None, address: str, headers: Mapping[str, str]) -> None:
    """The rule of `senders`. gRPC hides the Host, but no browser speaks HTTP/2 without TLS, so no page can call."""
    given = _bearer(headers.get("authorization", ""))
    _check_sender(token, given, lambda: is_loopback(address) and "origin" not in headers)


def _check_sender(token: str | None, given: str | None, from_this_machine: Callable[[], bool]) -> None:
    if token is None and not from_this_machine():
        raise Refusal(
            HTTPStatus.FORBIDDEN,
            "This is open only to programs on this machine that address it as localhost or 127.0.0.1, and not to "
            "other sites' pages. To send events by another name, set TOOLWITNESS_INGEST_TOKEN.",
        )
    if token is not None and not same_secret(given or "", token):
        raise Refusal(
            HTTPStatus.UNAUTHORIZED,
            "The ingest token is missing or wrong. Send it as `Authorization: Bearer TOKEN`.",
            {hdrs.WWW_AUTHENTICATE: "Bearer"},
        )


def is_local(request: web.Request) -> bool:
    """Any page can make its visitor's browser call loopback, but it cannot choose the Origin or the Host.

    The Origin gives away another site. The Host gives away one that has pointed its own name at loopback.
    """
    host, origin = request.headers.get(hdrs.HOST, "localhost"), request.headers.get(hdrs.ORIGIN)
    named_locally = is_local_name(host_name(request))
    return is_loopback(request.remote or "") and named_locally and origin in (None, f"http://{host}")


def host_name(request: web.Request) -> str:
    try:
        return urlsplit(f"//{request.headers.get(hdrs.HOST, 'localhost')}").hostname or ""
    except ValueError:
        return ""


def is_local_name(name: str) -> bool:
    return name.rstrip(".") == "localhost" or is_loopback(name)


def is_loopback(address: str) -> bool:
    try:
        return ip_address(address.removeprefix("::ffff:")).is_loopback
    except ValueError:
        return False


def bearer_token(request: web.Request) -> str | None:
    return _bearer(request.headers.get(hdrs.AUTHORIZATION, ""))


def _bearer(authorization: str) -> str | None:
    scheme, _, given = authorization.partition(" ")
    return given.strip() if scheme.lower() == "bearer" else None


def same_secret(given: str, expected: str) -> bool:
    """Digests are compared, so that the time taken does not give away even the length."""
    first, second = (sha256(each.encode(errors="surrogatepass")).digest() for each in (given, expected))
    return hmac.compare_digest(first, second)
