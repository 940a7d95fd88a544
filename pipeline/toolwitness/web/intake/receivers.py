"""Who may send, and to which project."""

from collections.abc import Callable, Mapping, Sequence
from http import HTTPStatus

from aiohttp import hdrs, web

from toolwitness.recorder.destinations import OTHER_TOKEN
from toolwitness.web.access import Identity, bearer_in, bearer_token, is_local, is_loopback, same_secret
from toolwitness.web.intake.bodies import BodyReceiver
from toolwitness.web.refusals import Refusal

RECEIVER = web.RequestKey("receiver", BodyReceiver)


class Receivers:
    """Each project's, with its ingest token. If the first has none, this machine sends to it without one."""

    def __init__(self, receivers: Sequence[tuple[str | None, BodyReceiver]]) -> None:
        self._by_token = {token: receiver for token, receiver in receivers if token}
        self._open = None if receivers[0][0] else receivers[0][1]
        self._are_several = len(receivers) > 1
        self.limits = receivers[0][1].limits

    async def admit(self, request: web.Request) -> Identity:
        """The rule of the intake routes. It sets the request's RECEIVER."""
        request[RECEIVER] = self._chosen_by(bearer_token(request), lambda: is_local(request))
        if OTHER_TOKEN in request.headers and self._are_several:
            raise Refusal(HTTPStatus.CONFLICT, "What was spooled with another token may be another project's.")
        return Identity("sender")

    def admit_grpc(self, address: str, headers: Mapping[str, str]) -> BodyReceiver:
        """gRPC hides the Host, but no browser speaks HTTP/2 without TLS, so no page can call."""
        given = bearer_in(headers.get("authorization", ""))
        return self._chosen_by(given, lambda: is_loopback(address) and "origin" not in headers)

    def _chosen_by(self, given: str | None, from_this_machine: Callable[[], bool]) -> BodyReceiver:
        if chosen := [receiver for token, receiver in self._by_token.items() if same_secret(given or "", token)]:
            return chosen[0]
        # A mistyped token must not put one project's events into another.
        if self._open and not (given is not None and self._are_several) and from_this_machine():
            return self._open
        if self._by_token or (given is not None and self._are_several):
            raise Refusal(
                HTTPStatus.UNAUTHORIZED,
                "The ingest token is missing or wrong. Send it as `Authorization: Bearer TOKEN`.",
                {hdrs.WWW_AUTHENTICATE: "Bearer"},
            )
        raise Refusal(
            HTTPStatus.FORBIDDEN,
            "This is open only to programs on this machine that address it as localhost or 127.0.0.1, and not to "
            "other sites' pages. To send events by another name, set TOOLWITNESS_INGEST_TOKEN.",
        )
