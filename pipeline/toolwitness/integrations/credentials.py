"""The credentials of one request, kept out of everything that is recorded about it."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from toolwitness.masking.masker import credential_masker
from toolwitness.masking.scanning import edited
from toolwitness.masking.streams import edits_across_deltas

HIDDEN = "[redacted]"

_SECRET_NAME = re.compile(
    r"(?i)(^|[-_])(auth|authorization|(api|access|subscription)[-_]?key|token|secrets?|password|credentials?|cookie"
    r"|headers)$|^(key|sig)$|-key$"
)
# Fields with content or schemas, which are not searched: a property there may be called `password` without being one.
_CONTENT = (
    *(
        "messages",
        "input",
        "contents",
        "system",
        "instructions",
        "input_examples",
        "parameters",
        "input_schema",
        "schema",
    ),
    *("inputSchema", "parametersJsonSchema", "parameters_json_schema", "responseSchema", "responseJsonSchema"),
)
_PLAIN_HEADERS = ("accept", "content-type", "user-agent", "idempotency-key")
# Providers quote a wrong key with its middle starred out, and an SDK's error need not say which key was sent.
_KEY_SHAPE = re.compile(r"\bsk-[\w*-]{7,}|(?<=Bearer )[\w.~+/=-]{16,}")
# The shortest secrets to hide. Local servers accept dummy keys such as `none` or `ollama`, which are ordinary words
# too.
_SHORTEST, _SHORTEST_IN_ERROR = 8, 4


class Credentials:
    def __init__(self) -> None:
        self._secrets: set[str] = set()
        self._were_shown = False  # in what was hidden so far, and so perhaps to the model

    def note_request(self, url: str, headers: Iterable[tuple[str, str]]) -> None:
        """Note the credentials in the URL and the headers of an HTTP request."""
        for name, value in headers:
            if _SECRET_NAME.search(name):
                self._note({name: value})
        self._without_access(url)

    def are_in(self, text: str) -> bool:
        return any(secret in text for secret in self._longest_first(_SHORTEST))

    def without_fields(self, settings: Any) -> Any:
        """A copy of a request's body with its credential fields hidden. Their values are noted for `hide`."""
        if isinstance(settings, list | tuple):
            return [self.without_fields(each) for each in settings]
        if isinstance(settings, Mapping):
            return {name: self._field(str(name), value) for name, value in settings.items()}
        return settings

    def hide(self, value: Any) -> Any:
        """A copy of text or JSON with the noted credentials hidden wherever they stand.

        One that masking knows gets its token, so that it is still found if the model was shown it.
        """
        hidden = {secret: credential_masker().mask_name(secret) for secret in self._longest_first(_SHORTEST)}
        copy = _replaced(value, {secret: HIDDEN if token == secret else token for secret, token in hidden.items()})
        self._were_shown |= copy != value
        return copy

    def hide_in_stream(self, text: str) -> str:
        """A model that repeats one does so in several deltas."""
        if self._were_shown:
            secrets = re.compile(b"|".join(re.escape(each.encode()) for each in self._longest_first(_SHORTEST)))
            raw = text.encode(errors="replace")
            edits = edits_across_deltas(
                raw, lambda deltas: ((*m.span(), HIDDEN.encode()) for m in secrets.finditer(deltas))
            )
            text = edited(raw, edits).decode()
        return str(self.hide(text))

    def hide_in_error(self, text: str) -> str:
        return _KEY_SHAPE.sub(HIDDEN, _replaced(text, dict.fromkeys(self._longest_first(_SHORTEST_IN_ERROR), HIDDEN)))

    def _field(self, name: str, value: Any) -> Any:
        if name in _CONTENT or not value:
            return value
        if _SECRET_NAME.search(name):
            self._note(value)
            return HIDDEN
        if name.endswith("url") and isinstance(value, str):
            return self._without_access(value)
        return self.without_fields(value)

    def _without_access(self, url: str) -> str:
        try:
            parts = urlsplit(url)
        except ValueError:
            return HIDDEN
        self._note([unquote(parts.password or ""), *(v for k, v in parse_qsl(parts.query) if _SECRET_NAME.search(k))])
        return bare_url(url)

    def _note(self, value: Any) -> None:
        if isinstance(value, Mapping):
            self._note([each for name, each in value.items() if str(name).lower() not in _PLAIN_HEADERS])
        elif isinstance(value, list | tuple):
            for each in value:
                self._note(each)
        elif isinstance(value, str) and value.strip():
            secret = value.split()[-1]  # without a scheme such as Bearer
            escaped = json.dumps(secret)[1:-1]
            self._secrets |= {secret, escaped, escaped.replace("/", r"\/")}

    def _longest_first(self, shortest: int) -> list[str]:
        return sorted((secret for secret in self._secrets if len(secret) >= shortest), key=len, reverse=True)


def bare_url(url: str) -> str:
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="", fragment="").geturl()


def _replaced(value: Any, secrets: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return {name: _replaced(each, secrets) for name, each in value.items()}
    if isinstance(value, list):
        return [_replaced(each, secrets) for each in value]
    if isinstance(value, str):
        for secret, hidden in secrets.items():
            if len(secret) >= _SHORTEST:
                value = value.replace(secret, hidden)
            else:
                value = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", hidden, value)
    return value
