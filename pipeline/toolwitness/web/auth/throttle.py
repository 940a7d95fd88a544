"""Limits how fast each client can guess at reviewers' tokens."""

from collections import OrderedDict
from collections.abc import Callable
from hashlib import sha256
from http import HTTPStatus
from ipaddress import ip_address, ip_network
from math import ceil

from aiohttp import hdrs, web

from toolwitness.events.times import SECOND, Micros
from toolwitness.web.refusals import Refusal

MAX_WRONG_TOKENS = 10
WINDOW_SECONDS = 60
_MAX_CLIENTS = 10_000


class Throttle:
    """Counts different wrong tokens, so a program that repeats an outdated one does not shut out its neighbours."""

    def __init__(self, clock: Callable[[], Micros]) -> None:
        self._clock = clock
        self._guesses: OrderedDict[str, dict[bytes, Micros]] = OrderedDict()  # by client: when each stops counting

    def check(self, client: str) -> None:
        """Refuse a client that has used up its guesses. Call it before the token is looked at."""
        if len(guesses := self._recent(client)) >= MAX_WRONG_TOKENS:
            seconds = ceil((min(guesses.values()) - self._clock()) / SECOND)
            raise Refusal(
                HTTPStatus.TOO_MANY_REQUESTS,
                f"Too many wrong tokens were tried from here. Try again in {seconds} s.",
                {hdrs.RETRY_AFTER: str(seconds)},
            )

    def count(self, client: str, wrong_token: str) -> None:
        digest = sha256(wrong_token.encode(errors="replace")).digest()
        self._guesses[client] = {digest: self._clock() + WINDOW_SECONDS * SECOND} | self._recent(client)
        self._guesses.move_to_end(client)
        if len(self._guesses) > _MAX_CLIENTS:
            self._guesses.popitem(last=False)

    def _recent(self, client: str) -> dict[bytes, Micros]:
        now = self._clock()
        return {guess: end for guess, end in self._guesses.get(client, {}).items() if end > now}


def client_address(request: web.Request, *, proxied: bool) -> str:
    """Return the sender's address or, for IPv6, its /64 network, since one host can use any address in that."""
    text = request.remote or ""
    try:
        address = ip_address(text.removeprefix("::ffff:"))
        if proxied and address.is_private and (hops := request.headers.getall(hdrs.X_FORWARDED_FOR, [])):
            # The proxy appends the last entry. The client can write any of the others.
            text = hops[-1].rpartition(",")[2].strip()
            host = text[1:].partition("]")[0] if text.startswith("[") else text
            text = host.partition(":")[0] if host.count(":") == 1 else host  # some proxies add the port
            address = ip_address(text.removeprefix("::ffff:"))
    except ValueError:
        return request.remote or ""
    return str(ip_network((int(address), 64), strict=False) if int(address) >> 32 else address)
