"""Finding values in unescaped text. RE2 runs every pattern, since it never backtracks."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from toolwitness.masking.credentials import credential_tokens, credentials_in
from toolwitness.masking.escapes import Span
from toolwitness.masking.rules import MaskingError, MaskRules

_KEY_BODY = r"(?:[A-Za-z0-9+/=\s:,|→]|-[A-Za-z0-9])*"  # with an encrypted key's headers, and a listing's line numbers
_KEY_LINE = r"-----{}[A-Z0-9 ]* PRIVATE KEY(?: BLOCK)?-----"
_PRIVATE_KEY = rf"{_KEY_LINE.format('BEGIN')}{_KEY_BODY}[A-Za-z0-9+/=]{{32}}(?:{_KEY_BODY}{_KEY_LINE.format('END')})?"
_PREFIXED = (
    r"sk-[\w-]{20,}",  # OpenAI, Anthropic, LiteLLM and others
    r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,}",  # Stripe
    r"(?:AKIA|ASIA)[A-Z0-9]{16}\b",  # AWS
    r"AIza[\w-]{35}",  # Google
    r"(?:ya29\.|GOCSPX-)[\w-]{20,}",
    r"(?:gh[pousr]_|github_pat_)\w{30,}",
    r"glpat-[\w-]{20,}",
    r"(?:xox[abeprs]|xapp)-[A-Za-z0-9-]{16,}",  # Slack
    r"(?:hf_|npm_|gsk_|xai-|pplx-|r8_)[A-Za-z0-9]{30,}",
    r"pypi-AgE[\w-]{30,}",
    r"lsv2_(?:pt|sk)_\w{30,}",  # LangSmith
    r"SG\.[\w-]{20,}\.[\w-]{30,}",  # SendGrid
    r"eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*",  # a JSON Web Token
)
_SECRET_NAME = (
    r"(?:(?i:pass(?:word|wd|phrase)|secret|(?:api|access|account|secret|private|subscription)[_-]?key"
    r"|(?:\b|access|auth|api|refresh|session|security|bot)[_-]?token)|_TOKEN)"
)
_AS_ATTRIBUTE = r'"\s*,\s*"value"\s*:\s*\{\s*"stringValue"\s*:\s*"'  # how OTLP parts a name from its value
_ASSIGNED = rf"""{_SECRET_NAME}(?:["']?[ \t]*[:=][ \t]*["']?|{_AS_ATTRIBUTE})([^\s"'`\\,;&<>(){{}}\[\]]{{6,}})"""
_LETTER = r"A-Za-z0-9\x{C0}-\x{D6}\x{D8}-\x{F6}\x{F8}-\x{24F}"
_EMAIL = rf"[{_LETTER}][{_LETTER}._+-]*(?:@|%40)(?:[{_LETTER}-]+\.)+[A-Za-z]{{2,}}"
_CARD = r"\b[2-6]\d{3}(?:\d{9,15}|(?: \d{4}){3}|(?:-\d{4}){3}| \d{6} \d{4,5}|-\d{6}-\d{4,5})\b"
_ISSUED = re.compile(
    rb"4\d{15}(?:\d{3})?|(?:5[1-5]|2[2-7])\d{14}|3[47]\d{13}|3[068]\d{12}|(?:35|60|62|64|65)\d{14}(?:\d{3})?"
)
_FILE_TYPES = (b".png", b".jpg", b".jpeg", b".gif", b".svg", b".webp")  # as in logo@2x.png
_FRACTION = re.compile(rb"\.0*[1-9]")
_DIGIT = re.compile(rb"\d")
_LETTER_OR_DIGIT = re.compile(rb"[A-Za-z0-9\x80-\xff]")
_WORDS = re.compile(rb"(?:[A-Za-z][a-z]{0,19}+(?:[./-]|\Z))++")
_NO_SECRET = re.compile(rb"(?i)[$%/~*]|.*(?:redacted|scrubbed|://)")
_IN_A_URL = re.compile(rb"://[^\s/@\"]*\Z")
_WINDOW = 4096  # bytes

Find = Callable[[bytes], Iterator[Span]]


class Pattern(NamedTuple):
    label: bytes  # how its tokens begin
    find: Find


def patterns_for(rules: MaskRules) -> list[Pattern]:
    """Where two find values that begin at one place and are equally long, the earlier pattern names the token."""
    built_in: list[tuple[str, bytes, str, Callable[[bytes, int, int], bool] | None]] = [
        ("secrets", b"secret_", rf"{_PRIVATE_KEY}|\b(?:{'|'.join(_PREFIXED)})", _is_random),
        ("secrets", b"secret_", _ASSIGNED, _is_assigned_secret),
        ("secrets", b"secret_", r"\b(?:[Bb]earer|Basic) +([\w.~+/=-]{16,})", _is_random),
        ("secrets", b"secret_", r'://[^\s/:@"]*:([^\s/@"\\$<{]{3,})@', None),
        ("cards", b"card_", _CARD, _is_card),
        ("emails", b"email@", _EMAIL, _is_email),
    ]
    patterns = [
        Pattern(label, _built_in(_compiled(pattern, kind), accepts))
        for kind, label, pattern, accepts in built_in
        if kind in rules.kinds
    ]
    patterns = [
        each._replace(find=_sparing_credentials(each.find)) if each.label == b"secret_" else each for each in patterns
    ]
    for name, pattern in sorted(rules.patterns.items()):
        if (compiled := _compiled(pattern, name)).search(b""):
            raise MaskingError(f"The pattern {name} in mask_patterns matches empty text. Make it need a character.")
        patterns.append(Pattern(re.sub("[^a-z]", "", name).encode() + b"_", _own(compiled)))
    return patterns


def _compiled(pattern: str, name: str) -> Any:
    try:
        import re2  # type: ignore[import-untyped]
    except ImportError:
        raise MaskingError("Masking needs the `masking` extra: pip install 'toolwitness-sdk[masking]'") from None
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern.encode(), options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace").partition(":")[0]
        raise MaskingError(
            f"The pattern {name} in mask_patterns is not valid: {cause}. "
            "The syntax is RE2's, which has no look-around and no back-references."
        ) from None


def _built_in(compiled: Any, accepts: Callable[[bytes, int, int], bool] | None) -> Find:
    def find(text: bytes) -> Iterator[Span]:
        at = 0
        while found := compiled.search(text, at):
            start, at = found.span(compiled.groups)
            if accepts is None or accepts(text, start, at):
                yield start, at
            elif accepts is _is_card:
                at = start + 1  # a card may begin at the next group of digits

    return find


def _sparing_credentials(find: Find) -> Find:
    """A secret that is no more than a credential gets a credential's token, by which its exposure can be found."""

    def find_others(text: bytes) -> Iterator[Span]:
        if not (secrets := list(find(text))):
            return
        spared = [token.span() for token in credential_tokens(text)]
        spared = sorted(spared + [(each.spans[0][0], each.spans[-1][1]) for each in credentials_in(text)])
        for start, end in secrets:
            after = bisect_right(spared, start, key=lambda span: span[1])
            first, last = spared[after] if after < len(spared) else (end, end)
            has_more = _LETTER_OR_DIGIT.search(text, start, first) or _LETTER_OR_DIGIT.search(text, last, end)
            if first >= end or (has_more and not text.startswith(b"-----BEGIN", start)):
                yield start, end

    return find_others


def _own(compiled: Any) -> Find:
    """One search is linear, but each of many could read on to the text's end. So a search sees only a window."""

    def find(text: bytes) -> Iterator[Span]:
        text, at = text.replace(b'"', b"\n"), 0  # so that `.` and `\S` stop where a JSON string does
        while at < len(text):
            end = at + 2 * _WINDOW
            found = compiled.search(text, at, end)
            if not found or found.start() >= at + _WINDOW:
                at += _WINDOW
                continue
            if found.end() == end:
                found = compiled.search(text, found.start())
            at = max(found.end(), at + 1)
            yield found.span(min(compiled.groups, 1))

    return find


def _is_random(text: bytes, start: int, end: int) -> bool:
    """Not plain words, as in sk-learn-getting-started or Basic Responsibilities."""
    return _WORDS.fullmatch(text, start, end) is None


def _is_assigned_secret(text: bytes, start: int, end: int) -> bool:
    """Code and prose also put words after `password:`, so a value needs a digit, or quotes around it."""
    before = text[start - 1 : start]
    is_quoted = before in b"\"'" and text[end : end + 1] == before and end - start >= 8
    is_call = text[end : end + 1] == b"(" and b"." in text[start:end]  # as in token = base64.b64encode(raw)
    if is_call or _NO_SECRET.match(text, start, min(end, start + 100)):
        return False
    return is_quoted or _DIGIT.search(text, start, end) is not None


def _is_card(text: bytes, start: int, end: int) -> bool:
    digits = text[start:end].translate(None, b" -")
    is_fraction = (text[start - 1 : start] == b"." and text[start - 2 : start - 1].isdigit()) or _FRACTION.match(
        text, end, end + 20
    )
    if is_fraction or not _ISSUED.fullmatch(digits):
        return False
    luhn = sum(sum(divmod((byte - 48) * (1 + place % 2), 10)) for place, byte in enumerate(reversed(digits)))
    return luhn % 10 == 0


def _is_email(text: bytes, start: int, end: int) -> bool:
    """What follows a URL's password is its host."""
    return not text.endswith(_FILE_TYPES, start, end) and not _IN_A_URL.search(text, max(start - 100, 0), start)
