"""Single sign-on by OpenID Connect: the code flow with PKCE. It waits for the provider, so call it on a thread."""

import logging
import secrets
from collections.abc import Callable, Collection
from http import HTTPStatus
from typing import Any, NamedTuple

import requests
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.requests_client import OAuth2Session
from authlib.oidc.core import CodeIDToken
from joserfc import jwt
from joserfc.errors import JoseError
from joserfc.jwk import KeySet

from toolwitness.events.times import SECOND, Micros
from toolwitness.events.values import excerpt
from toolwitness.findings.review import is_reviewer_name
from toolwitness.proxies import exempt_if_local, is_private_line
from toolwitness.settings.model import OidcSettings
from toolwitness.settings.projects import GROUP
from toolwitness.web.access import Identity
from toolwitness.web.refusals import Refusal

logger = logging.getLogger(__name__)

_SECONDS = 10  # for each answer
_REDISCOVER: Micros = 3600 * SECOND
_CLOCK_SKEW_SECONDS = 60
_ALGORITHMS = [
    kind + bits for kind in ("RS", "PS", "ES") for bits in ("256", "384", "512")
]  # never `none`, or a secret
_ENDPOINTS = ("authorization_endpoint", "token_endpoint", "jwks_uri")


class Flow(NamedTuple):
    """One attempt to sign in, which the browser keeps in a signed cookie."""

    state: str
    nonce: str
    verifier: str
    callback: str
    onward: str

    @classmethod
    def new(cls, callback: str, onward: str) -> "Flow":
        return cls(secrets.token_urlsafe(), secrets.token_urlsafe(), secrets.token_urlsafe(48), callback, onward)


class IdentityProvider:
    def __init__(self, settings: OidcSettings, members: Collection[str], clock: Callable[[], Micros]) -> None:
        """Of a person's groups only those among `members` are kept, since a cookie is small."""
        self.secret = settings.client_secret
        self._settings, self._members, self._clock = settings, members, clock
        self._known: tuple[Micros, dict[str, Any]] | None = None
        exempt_if_local(settings.issuer)

    def address_for(self, flow: Flow) -> str:
        endpoint = self._metadata()["authorization_endpoint"]
        with self._client(flow) as client:
            return str(client.create_authorization_url(endpoint, flow.state, flow.verifier, nonce=flow.nonce)[0])

    def identify(self, flow: Flow, code: str) -> Identity:
        metadata, settings = self._metadata(), self._settings
        try:
            with self._client(flow) as client:
                token = client.fetch_token(metadata["token_endpoint"], code=code, code_verifier=flow.verifier)
                claims = self._checked(token, flow, metadata)
                # Many providers give the address and the groups only here.
                endpoint = metadata.get("userinfo_endpoint", "")
                if not claims.keys() >= {"email", settings.groups_claim} and is_private_line(endpoint):
                    more = client.get(endpoint)
                    claims = more.json() | claims if more.ok and more.json().get("sub") == claims["sub"] else claims
        except requests.RequestException as error:
            raise _unreachable(error) from None
        except (AuthlibBaseError, JoseError, KeyError, ValueError) as error:
            cause = excerpt(str(getattr(error, "error", None) or type(error).__name__), 60)
            logger.warning("A sign-in was refused: %s", error)
            raise Refusal(
                HTTPStatus.FORBIDDEN,
                f"The sign-in was not accepted ({cause}). If that happens again, the server's log says why.",
            ) from None
        # An address that its provider does not vouch for may be anyone's.
        name = str((claims.get("email_verified") in (True, "true") and claims.get("email")) or claims["sub"])
        if not is_reviewer_name(name) or name.lower().startswith(GROUP):
            raise Refusal(HTTPStatus.FORBIDDEN, "The identity provider gave a name that cannot be used here.")
        given = claims.get(settings.groups_claim)
        groups = given if isinstance(given, list) else [given]
        return Identity("person", name, tuple(g for g in groups if isinstance(g, str) and GROUP + g in self._members))

    def _checked(self, token: dict[str, Any], flow: Flow, metadata: dict[str, Any]) -> dict[str, Any]:
        """The keys are fetched for each sign-in, so one that was rotated in or out counts at once."""
        client = self._settings.client_id
        signed = jwt.decode(token["id_token"], KeySet.import_key_set(_fetch(metadata["jwks_uri"])), _ALGORITHMS)
        due: Any = {
            "iss": {"essential": True, "value": metadata["issuer"]},
            "aud": {"essential": True, "value": client},
        }
        sent = {"nonce": flow.nonce, "client_id": client, "access_token": token.get("access_token")}
        CodeIDToken(signed.claims, signed.header, due, sent).validate(self._clock() // SECOND, _CLOCK_SKEW_SECONDS)
        return signed.claims

    def _client(self, flow: Flow) -> Any:
        settings = self._settings
        methods = self._metadata().get("token_endpoint_auth_methods_supported") or ["client_secret_basic"]
        return OAuth2Session(
            settings.client_id,
            settings.client_secret,
            token_endpoint_auth_method=f"client_secret_{'basic' if 'client_secret_basic' in methods else 'post'}",
            scope=settings.scopes,
            redirect_uri=flow.callback,
            code_challenge_method="S256",
            default_timeout=_SECONDS,
        )

    def _metadata(self) -> dict[str, Any]:
        if not self._known or self._clock() - self._known[0] > _REDISCOVER:
            issuer = self._settings.issuer.rstrip("/")
            found = _fetch(f"{issuer}/.well-known/openid-configuration")
            if str(found.get("issuer")).rstrip("/") != issuer:
                raise _unreachable(f"it calls itself {excerpt(str(found.get('issuer')), 200)}, and not {issuer}")
            if not all(is_private_line(str(found.get(name))) for name in _ENDPOINTS):
                raise _unreachable(f"it must have {', '.join(_ENDPOINTS)}, each with https://")
            self._known = self._clock(), found
        return self._known[1]


def _fetch(url: str) -> Any:
    try:
        answer = requests.get(url, timeout=_SECONDS)
        answer.raise_for_status()
        return dict(answer.json())
    except (requests.RequestException, TypeError, ValueError) as error:
        raise _unreachable(error) from None


def _unreachable(cause: object) -> Refusal:
    logger.error("The identity provider cannot be used: %s", cause)
    return Refusal(HTTPStatus.BAD_GATEWAY, "The identity provider cannot be used now. The server's log says why.")
