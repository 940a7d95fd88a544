"""Finding what is unmistakably a credential, and making its token. It needs no key, since none can be guessed.

This runs on every event by default, and without RE2. So each pattern begins with a literal, which Python finds quickly,
and never reads the same text twice.
"""

import re
from base64 import urlsafe_b64decode
from collections.abc import Iterator
from hashlib import shake_256
from typing import NamedTuple

from toolwitness.events.masks import is_word_token, word_token
from toolwitness.masking.escapes import Edit, Span, Unescaped, is_in_base64

_LABEL = b"credential_"
_NAMING_LETTERS = 12  # of a token, after its issuer's name

# How each issuer is spelled in a token, and how a finding speaks of its credentials.
ISSUERS = {
    "Anthropic": "An Anthropic key",
    "Aws": "An AWS key",
    "Azure": "An Azure account key",
    "Github": "A GitHub token",
    "Gitlab": "A GitLab token",
    "Google": "A Google key or token",
    "Groq": "A Groq key",
    "Hf": "A Hugging Face token",
    "Jwt": "A signed JSON Web Token",
    "Langsmith": "A LangSmith key",
    "Npm": "An npm token",
    "Openai": "An OpenAI key",
    "Pem": "A private key",
    "Pplx": "A Perplexity key",
    "Pypi": "A PyPI token",
    "Replicate": "A Replicate token",
    "Router": "An OpenRouter key",
    "Sendgrid": "A SendGrid key",
    "Slack": "A Slack token",
    "Stripe": "A Stripe key",
    "Tavily": "A Tavily key",
    "Xai": "An xAI key",
}

# The issuer, its prefixes, and what follows them. A group is the random part, where that is not all of it.
_PREFIXED = (
    ("Anthropic", "sk-ant-", r"[a-z]{3,5}\d\d-([\w-]{80,}+)"),
    ("Aws", "AKIA", r"[A-Z0-9]{16}"),
    ("Aws", "ASIA", r"(?=[A-Z]{0,15}\d)[A-Z2-7]{16}"),  # the digit tells it from words
    ("Github", "ghp_ gho_ ghu_ ghs_ ghr_", r"[A-Za-z0-9]{36,}+"),
    ("Github", "github_pat_", r"\w{82,}+"),
    ("Gitlab", "glpat-", r"([\w-]{20,}+)(?:\.[0-9a-z]{2}\.[0-9a-z]{9}|\.[0-9a-z]{9})?"),
    ("Google", "AIza", r"[\w-]{35}"),
    ("Google", "GOCSPX-", r"[\w-]{28}"),
    ("Google", "ya29.", r"(?:[a-z]\.)?([\w-]{60,}+)"),
    ("Groq", "gsk_", r"[A-Za-z0-9]{52}"),
    ("Hf", "hf_", r"[A-Za-z0-9]{34}"),
    ("Langsmith", "lsv2_pt_ lsv2_sk_", r"([0-9a-f]{32})_[0-9a-f]{10}"),
    ("Npm", "npm_", r"[A-Za-z0-9]{36}"),
    ("Openai", "sk-proj- sk-svcacct- sk-admin-", r"[\w-]{48,}+"),
    ("Openai", "sk-", r"[A-Za-z0-9]{48}"),
    ("Pplx", "pplx-", r"[A-Za-z0-9]{48}"),
    ("Pypi", "pypi-", r"AgE[\w-]{60,}+"),
    ("Replicate", "r8_", r"[A-Za-z0-9]{37}"),
    ("Router", "sk-or-v1-", r"[0-9a-f]{64}"),
    ("Sendgrid", "SG.", r"[\w-]{22}\.([\w-]{43})"),
    ("Slack", "xoxb- xoxp-", r"(?:\d{8,14}-){1,3}([A-Za-z0-9]{24,}+)"),
    ("Slack", "xapp-", r"\d-[A-Z0-9]{9,13}-\d{8,14}-([0-9a-f]{64})"),
    ("Stripe", "sk_live_ rk_live_", r"[A-Za-z0-9]{24,}+"),
    ("Stripe", "whsec_", r"[A-Za-z0-9]{32,}+(?![+/=])"),
    ("Tavily", "tvly- tvly-dev- tvly-prod-", r"[A-Za-z0-9]{32}"),
    ("Xai", "xai-", r"[A-Za-z0-9]{80}"),
)
_BODIES = {
    prefix.encode(): (issuer, re.compile(body.encode()))
    for issuer, prefixes, body in _PREFIXED
    for prefix in prefixes.split()
}
# These have no prefix, but a fixed length, and a name that nothing else has.
_ASSIGNED = rb"""["']?[ \t]{0,40}[:=][ \t]{0,40}["']?(%b)(?![\w+/=])"""
_NAMED = dict.fromkeys(
    (b"secret_access_key", b"SECRET_ACCESS_KEY", b"SecretAccessKey", b"secretAccessKey"),
    ("Aws", re.compile(_ASSIGNED % rb"[A-Za-z0-9+/]{40}")),
) | {b"AccountKey": ("Azure", re.compile(_ASSIGNED % rb"[A-Za-z0-9+/]{86}=="))}
_JWT_START, _PEM_START = b"eyJ", b"-----BEGIN"
_STARTS = re.compile(b"|".join(map(re.escape, sorted([*_BODIES, *_NAMED, _JWT_START, _PEM_START], reverse=True))))

_JWT = re.compile(rb"([\w-]*+)(?:\.([\w-]++)\.([\w-]++))?")
_SHORTEST_SIGNATURE = 43  # HS256's
_PEM_HEAD = re.compile(rb"[A-Z0-9 ]{0,20} PRIVATE KEY(?: BLOCK)?-----")
# Between a key's lines: the quotes of source code, a listing's line numbers and file names, and the key's own headers.
_PEM_GAP = (
    rb"""(?:[\w./-]{1,100}\.\w{1,5}[:-]|[\s"'`,;+:|>#*()\\-]|\d{1,7}(?![A-Za-z0-9+/=])|\xe2\x86\x92"""
    rb"""|(?:Proc-Type|DEK-Info|Version|Comment): [^\n"]{0,100}){0,200}+"""
)
_PEM_LINE = re.compile(_PEM_GAP + rb"([A-Za-z0-9+/=]{32,}+)")
_PEM_LAST = rb"(?:%b([A-Za-z0-9+/=]{1,31}+))??" % _PEM_GAP  # a short line; PGP has a checksum after it
_PEM_END = re.compile(2 * _PEM_LAST + _PEM_GAP + rb"END[A-Z0-9 ]{0,20} PRIVATE KEY")
_SHORTEST_PEM, _SHORTEST_CUT_PEM = 60, 120

# A letter may stand before a credential only as the end of an escape in a URL, or of a terminal's colour.
_APART = re.compile(rb"(?:\A|[^A-Za-z0-9]|%[0-9A-Fa-f]{2}|\[[\d;]{0,12}m|\[K)\Z")
# A signed URL names its key's id, and is meant to be handed out.
_SIGNED_BY = (b"Credential=", b"Credential%3D", b"AWSAccessKeyId=")
_FILLER = re.compile(rb"(?i)example|placeholder|redacted|x{6}|0{7}|abcdefg|1234567|16C7e42F292c")  # the last: GitHub's
_WORD = re.compile(rb"(?i)your|here|fake|test|dummy|token|secret|sample|insert")
_HEX = re.compile(rb"[0-9a-f]+")
_FEWEST_CHARACTERS = 7

_TOKEN = re.compile(rb"%b((%b)[A-Za-z]{5,}+[0-9])" % (_LABEL, "|".join(ISSUERS).encode()))


def _hint(last: bytes, *others: bytes) -> re.Pattern[bytes]:
    """It finds the prefixes that end in this character by that character, which is ten times as quick."""
    ends = b"|".join(b"(?<=%b)" % re.escape(each) for each in (*_BODIES, _LABEL) if each.endswith(last))
    return re.compile(b"%b(?:%b)" % (re.escape(last), b"|".join([rb"(?=[\w.-]{9})(?:%b)" % ends, *others])))


_HINTS = (
    _hint(b"-", b"----BEGIN"),
    _hint(b"_", b"access_key"),
    _hint(b".", _JWT_START),
    re.compile(rb"A(?:KIA|SIA|Iza|CCESS_KEY|ccessKey|ccountKey)"),
    re.compile(rb"\\u00(?:2[dDeE]|3[0-9]|[4-7])"),  # any of those may be spelled with escapes
)


class Credential(NamedTuple):
    issuer: str
    spans: list[Span]  # a private key has one for each line


def may_hold_credentials(raw: bytes) -> bool:
    """False only if the text has no credential and no token of one, however it is escaped."""
    for hint in _HINTS:
        if hint.search(raw):
            return True
    return 0 in raw  # as in UTF-16


def credentials_in(text: bytes) -> Iterator[Credential]:
    """In order, and never overlapping. `text` is unescaped."""
    at = 0
    while found := _STARTS.search(text, at):
        start, at = found.span()
        if found[0] == _PEM_START:
            lines, at = _private_key(text, at)
            if lines:
                yield Credential("Pem", lines)
        elif found[0] == _JWT_START:
            if (parts := _JWT.match(text, at)) and _is_signed(parts) and _stands_apart(text, start, parts.end()):
                yield Credential("Jwt", [(start, parts.end())])
            at = parts.end() if parts else at
        else:
            issuer, body = _BODIES.get(found[0]) or _NAMED[found[0]]
            if value := body.match(text, at):
                start, at = value.span(1) if found[0] in _NAMED else (start, value.end())
                if _is_random(value[body.groups], issuer) and _stands_apart(text, start, at):
                    yield Credential(issuer, [(start, at)])


def credential_edits(unescaped: Unescaped) -> Iterator[Edit]:
    """A token is as long as what it stands for. Of a private key only the lines of base64 go."""
    for credential in credentials_in(unescaped.text):
        for (start, end), token in zip(credential.spans, _tokens(unescaped.text, credential), strict=True):
            yield unescaped.raw_offset(start), unescaped.raw_offset(end), token


def credential_tokens(text: bytes) -> Iterator[re.Match[bytes]]:
    """A name in code can have a short token's form and checksum by chance, so the length must be a credential's too."""
    for found in _TOKEN.finditer(text):
        if is_word_token(found[1]) and (len(found[0]) >= 26 or (found[2], len(found[0])) == (b"Aws", 20)):
            yield found


def credential_names(raw: bytes) -> list[str]:
    """How the token of each credential in the text begins. It is the same for a clear value and for its token."""
    if not may_hold_credentials(raw):
        return []
    text = Unescaped(raw).text
    made = b" ".join(_tokens(text, each)[0] for each in credentials_in(text))
    # A token's last two characters depend on its length, which for a private key is that of a line.
    names = (
        found[0][:-2][: len(_LABEL) + len(found[2]) + _NAMING_LETTERS].decode()
        for found in (*credential_tokens(text), *credential_tokens(made))
    )
    return sorted(set(names))


def described(name: str) -> str:
    """What a name from `credential_names` stands for, such as "An AWS key"."""
    return next(said for issuer, said in ISSUERS.items() if name.startswith(issuer, len(_LABEL)))


def _tokens(text: bytes, credential: Credential) -> list[bytes]:
    # A diff puts a plus before each line, which cannot be told from one that belongs to the key.
    value = b"".join(text[start:end] for start, end in credential.spans).replace(b"+", b"")
    first, *others = (end - start for start, end in credential.spans)
    seed = shake_256(b"toolwitness credential " + value).digest(32)
    tokens = [word_token(_LABEL, first, shake_256(seed).digest(first), credential.issuer)]
    for number, length in enumerate(others):
        noise = shake_256(b"%b %d" % (seed, number)).digest(length)
        tokens.append(word_token(_LABEL, length, noise, "Line") if length >= 26 else b"*" * length)
    return tokens


def _private_key(text: bytes, at: int) -> tuple[list[Span], int]:
    """Its lines, or none if it is a placeholder; and where to read on."""
    if not (head := _PEM_HEAD.match(text, at)):
        return [], at
    lines, at = [], head.end()
    while line := _PEM_LINE.match(text, at):
        lines.append(line.span(1))
        at = line.end()
    if lines and (ending := _PEM_END.match(text, at)):
        lines += [ending.span(n) for n in (1, 2) if ending[n]]
        at, shortest = ending.end(), _SHORTEST_PEM
    else:
        shortest = _SHORTEST_CUT_PEM
    value = b"".join(text[start:end] for start, end in lines)
    return lines if len(value) >= shortest and len(set(value)) >= 3 * _FEWEST_CHARACTERS else [], at


def _is_signed(parts: re.Match[bytes]) -> bool:
    header, claims, signature = parts.groups(b"")
    if len(signature) < _SHORTEST_SIGNATURE or not claims.startswith(_JWT_START) or not _is_random(signature, "Jwt"):
        return False
    # The example that nearly all documentation shows has this subject.
    return b'"alg"' in _decoded(_JWT_START + header) and b'"1234567890"' not in _decoded(claims)


def _decoded(part: bytes) -> bytes:
    return urlsafe_b64decode(part[: len(part) // 4 * 4])


def _is_random(value: bytes, issuer: str) -> bool:
    """Not a placeholder. A real credential passes for one less often than once in ten thousand times."""
    if len(set(value)) < _FEWEST_CHARACTERS or len(_WORD.findall(value)) > 1 + len(value) // 200:
        return False
    if _HEX.fullmatch(value):
        return b"1234567" not in value and b"0000000" not in value
    return not _FILLER.search(value) and (issuer == "Aws" or value.lower() != value != value.upper())


def _stands_apart(text: bytes, start: int, end: int) -> bool:
    before = text[max(start - 16, 0) : start]
    if not _APART.search(before) or text[end : end + 1].isalnum() or before.endswith(_SIGNED_BY):
        return False
    return not is_in_base64(text, start, end)
