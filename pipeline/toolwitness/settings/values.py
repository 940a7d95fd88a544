"""The types of the settings' values. No message quotes a value, since it may be a secret."""

import re
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field

from toolwitness.findings.review import MAX_REVIEWER_CHARS, is_reviewer_name
from toolwitness.masking.rules import kinds_in
from toolwitness.memory import parse_size
from toolwitness.proxies import is_private_line
from toolwitness.settings.projects import DEFAULT_PROJECT, Role

_T = TypeVar("_T")
_SHORTEST_REVIEWER_TOKEN = 16


def _no_boolean(value: object) -> object:
    if isinstance(value, bool):  # pydantic would read `true` as 1
        raise ValueError("a number is needed")
    return value


def _as_properties(table: object, prefix: str = "") -> Any:
    """As librdkafka wants them. TOML reads an unquoted `sasl.username` as a table within a table."""
    if not isinstance(table, dict):
        return table
    properties: dict[str, Any] = {}
    for key, value in table.items():
        if isinstance(value, dict):
            properties |= _as_properties(value, f"{prefix}{key}.")
        else:
            properties[prefix + key] = str(value).lower() if isinstance(value, int | float) else value
    return properties


def _fit_for_a_header(token: str) -> str:
    if not re.fullmatch("[!-~]+", token := token.strip()):
        raise ValueError("it must be ASCII letters, digits or punctuation, without spaces")
    return token


def _http_url(url: str) -> str:
    if not re.fullmatch(r"https?://[^\s/?#@]+(/[^\s?#]*)?", url := url.strip()):
        raise ValueError(
            "it must be a collector's base URL without a password, such as http://collector.example.com:4318"
        )
    return url


def _webhook_url(url: str) -> str:
    if not re.fullmatch(r"(?i:https?)://[^\s/?#]+([/?][^\s#]*)?", url := url.strip()):
        raise ValueError("it must be a URL that starts with https:// or http://")
    return url


def _folder_or_url(place: str) -> str:
    return _webhook_url(place) if "://" in place else place


def _alertmanager_url(url: str) -> str:
    if not re.fullmatch(r"(?i:https?)://[^\s/?#]+(/[^\s?#]*)?", url := url.strip()):
        raise ValueError("it must be Alertmanager's base URL, such as http://127.0.0.1:9093")
    return url.rstrip("/").removesuffix("/api/v2/alerts")


def _site_url(url: str) -> str:
    if not re.fullmatch(
        r"https?://([a-z0-9_.-]+|\[[0-9a-f:]+\])(:[0-9]{1,5})?", url := url.strip().lower().rstrip("/")
    ):
        raise ValueError("it must be a scheme and a host with no path, such as https://audit.example.com")
    return url


def _one_each(tokens: dict[str, str]) -> dict[str, str]:
    if not all(map(is_reviewer_name, tokens)):
        raise ValueError(f"a name must be 1 to {MAX_REVIEWER_CHARS} printable characters, with no space around them")
    if any(len(token) < _SHORTEST_REVIEWER_TOKEN for token in tokens.values()):
        raise ValueError(f"a token needs at least {_SHORTEST_REVIEWER_TOKEN} characters; try `openssl rand -hex 24`")
    if len(set(tokens.values())) < len(tokens):
        raise ValueError("two reviewers have the same token, so their decisions could not be told apart")
    return tokens


def _issuer_url(url: str) -> str:
    if not (re.fullmatch(r"https?://[^\s/?#@]+(/[^\s?#]*)?", url := url.strip()) and is_private_line(url)):
        raise ValueError("it must be the provider's issuer, with https://, such as https://login.example.com")
    return url


def _project_name(name: str) -> str:
    if name == DEFAULT_PROJECT:
        raise ValueError("the settings at the top of the file are those of `default`")
    if not re.fullmatch("[a-z][a-z0-9_-]{0,39}", name):
        raise ValueError("a project's name is a small letter, and up to 39 more of a-z, 0-9, - and _")
    return name


def _folded(role: object) -> object:
    return role.strip().lower() if isinstance(role, str) else role


def _kinds(given: object) -> tuple[str, ...]:
    return kinds_in(map(str, given) if isinstance(given, list | tuple) else str(given))


_NUMBER = BeforeValidator(_no_boolean)

Cap = Annotated[int, Field(gt=0, lt=2**53), _NUMBER]
Seconds = Annotated[float, Field(ge=0, le=365 * 24 * 3600), _NUMBER]
Days = Annotated[float, Field(gt=0, le=36_500), _NUMBER]
Size = Annotated[int, BeforeValidator(parse_size)]
Kinds = Annotated[tuple[str, ...], BeforeValidator(_kinds)]
Properties = Annotated[dict[str, str], BeforeValidator(_as_properties)]
Token = Annotated[str, AfterValidator(_fit_for_a_header)]
ReviewerTokens = Annotated[dict[str, Token], AfterValidator(_one_each)]
FolderOrUrl = Annotated[str, AfterValidator(_folder_or_url)]
SiteUrl = Annotated[str, AfterValidator(_site_url)]
WebhookUrl = Annotated[str, AfterValidator(_webhook_url)]
AlertmanagerUrl = Annotated[str, AfterValidator(_alertmanager_url)]
CollectorUrl = Annotated[str, AfterValidator(_http_url)]
IssuerUrl = Annotated[str, AfterValidator(_issuer_url)]
Members = dict[str, Annotated[Role, BeforeValidator(_folded)]]
ByProject = dict[Annotated[str, AfterValidator(_project_name)], _T]
