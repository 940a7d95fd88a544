"""Who is asking. Every route names a rule that says so or refuses, so none is open by oversight."""

import hmac
from collections.abc import Awaitable, Callable
from hashlib import sha256
from ipaddress import ip_address
from typing import Literal, NamedTuple, TypeAlias
from urllib.parse import urlsplit

from aiohttp import hdrs, web


class Identity(NamedTuple):
    """Who sent a request.

    A `reviewer` has one of the reviewers' tokens, and its name. A `person` was signed in by the identity provider. The
    `owner` has the store's access token, and a `guest` is let in with no token; these two choose their names.
    """

    kind: Literal["anonymous", "sender", "guest", "owner", "reviewer", "person"]
    name: str = ""
    groups: tuple[str, ...] = ()

    @property
    def is_named(self) -> bool:
        return self.kind in ("reviewer", "person")


Rule: TypeAlias = Callable[[web.Request], Awaitable[Identity]]  # raises a Refusal

ANONYMOUS = Identity("anonymous")
IDENTITY = web.RequestKey("identity", Identity)


def identity_of(request: web.Request) -> Identity:
    """What the rule of the request's route gave."""
    return request[IDENTITY]


async def anyone(request: web.Request) -> Identity:
    """For routes that change nothing and tell nothing of what agents did."""
    return ANONYMOUS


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
    return bearer_in(request.headers.get(hdrs.AUTHORIZATION, ""))


def bearer_in(authorization: str) -> str | None:
    scheme, _, given = authorization.partition(" ")
    return given.strip() if scheme.lower() == "bearer" else None


def same_secret(given: str, expected: str) -> bool:
    """Digests are compared, so that the time taken does not give away even the length."""
    first, second = (sha256(each.encode(errors="surrogatepass")).digest() for each in (given, expected))
    return hmac.compare_digest(first, second)
