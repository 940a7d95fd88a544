"""Where the gateway may send requests, and which of them are model calls."""

import re
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import urlsplit

from toolwitness.dialects.detection import read_url
from toolwitness.dialects.providers.rules import maker_of
from toolwitness.errors import UserError

BUILT_IN = {
    "anthropic": "https://api.anthropic.com",
    "openai": "https://api.openai.com",
    "gemini": "https://generativelanguage.googleapis.com",
}
OWN_ROUTES = ("healthz", "readyz", "metrics")
_NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,63}", re.ASCII)
_NO_REPLY = ("/count_tokens", "/input_tokens", "/compact")
_HOSTED_CLAUDE = re.compile(r"(?<!count-tokens):(streamR|r)awPredict$|/invoke(-with-response-stream)?$")


class Upstream(NamedTuple):
    url: str
    provider: str | None = None  # whose rules apply; None leaves that to its host
    is_shared: bool = False  # other makers' models may be behind it, and the rules are not theirs
    adds_version: bool = False  # some clients expect Anthropic's base URL to end in /v1

    def url_of(self, rest: str) -> str:
        return self.url + "/v1" * (self.adds_version and rest.startswith("/messages")) + rest

    def provider_of(self, model: str | None) -> str | None:
        return None if self.is_shared and maker_of(model) != self.provider else self.provider


def upstreams_from(given: Iterable[str]) -> dict[str, Upstream]:
    """The built-in ones, with those given as NAME=URL. Raises UserError."""
    urls = dict(BUILT_IN)
    for name, equals, url in (each.partition("=") for each in given):
        if not (equals and _NAME.fullmatch(name := name.strip().lower())) or name in OWN_ROUTES:
            raise UserError(f"--upstream must be NAME=URL. A name is one word, and none of {', '.join(OWN_ROUTES)}.")
        urls[name] = base_url(url, f"The upstream {name}")
    return {provider: Upstream(url, provider if provider in BUILT_IN else None) for provider, url in urls.items()}


def base_url(url: str, whose: str) -> str:
    """Raises UserError, which does not quote it, since it may hold a secret."""
    try:
        parts = urlsplit(url.strip())
        is_plain = parts.hostname and parts.port != 0 and not ("@" in parts.netloc or parts.query or parts.fragment)
    except ValueError:
        is_plain = False
    if not is_plain or parts.scheme not in ("http", "https"):
        raise UserError(f"{whose} must be http(s)://HOST[:PORT][/PATH], with no password and no query.")
    return parts.geturl().rstrip("/")


def is_model_call(url: str) -> bool:
    """For the URL of a POST or of a WebSocket."""
    path = url.partition("?")[0].rstrip("/")
    return not path.endswith(_NO_REPLY) and bool(read_url(path).dialect or _HOSTED_CLAUDE.search(path))
