"""The form of the tokens that masking leaves in place of values. Checks must know one, and have no key.

A token is a label, `_` or `@`, and letters, and ends in a checksum that tells it from ordinary text. In place of a JSON
number it is a number: 100, digits, and a checksum.
"""

import re
from collections.abc import Iterator
from string import ascii_letters, ascii_uppercase
from zlib import crc32

SHORTEST = 6  # characters

_SHORTEST_BODY = 8  # what a label must leave, or else it is cut to its initial
_SHORTEST_NUMBER = 9
# It is searched for from its separator on, which is far quicker.
_WORD = re.compile(rb"[_@](?<=[a-z].)([A-Z][A-Za-z]*+[0-9])(?<=[A-Z].)(?:\s++\*)*+")
_LABEL = re.compile(rb"[a-z]{1,32}\Z")
_NUMBER = re.compile(rb"100(?<![0-9]...)[0-9]{6,}+")
_NAME_CHARACTER = re.compile(rb"[\w-]")


def word_token(label: bytes, length: int, noise: bytes, name: str = "") -> bytes:
    """`label` ends in its separator, and `noise` has at least `length` bytes. A `name` begins the letters."""
    if length - len(label) < _SHORTEST_BODY:
        label = label[:1] + label[-1:]
    size = max(length, SHORTEST) - len(label)
    body = [*name, *(ascii_letters[byte % 52] for byte in noise[: size - len(name)])]
    body[0], body[-2] = body[0].upper(), body[-2].upper()
    return label + _with_checksum("".join(body).encode())


def number_token(length: int, noise: bytes) -> bytes:
    if length < _SHORTEST_NUMBER:
        return b"1".ljust(length, b"0")
    digits = b"100" + bytes(48 + byte % 10 for byte in noise[: length - 6])
    return digits + b"%03d" % (crc32(digits) % 1000)


def is_word_token(body: bytes) -> bool:
    """Whether what follows a label ends in its checksum."""
    return len(body) >= SHORTEST - 2 and body == _with_checksum(body)


def is_number_token(digits: bytes) -> bool:
    if len(digits) < _SHORTEST_NUMBER:
        return digits == b"1".ljust(len(digits), b"0")
    return digits.startswith(b"100") and digits[-3:] == b"%03d" % (crc32(digits[:-3]) % 1000)


def token_spans(text: bytes, *, apart: bool = False) -> Iterator[tuple[int, int]]:
    """Where words that are tokens stand. With `apart`, not inside a longer name, where base64 has some by chance."""
    for found in _WORD.finditer(text):
        body, at = found[1], found.start()
        if is_word_token(body) and (label := _LABEL.search(text, max(at - 32, 0), at)):
            start, end = label.start(), found.end()
            is_inside = _NAME_CHARACTER.match(text, end) or (start and text[start - 1 : start].isalnum())
            if not (apart and is_inside):
                yield start, end


def has_token(text: bytes, *, apart: bool = False) -> bool:
    return any(token_spans(text, apart=apart)) or any(is_number_token(each[0]) for each in _NUMBER.finditer(text))


def without_tokens(text: str) -> tuple[str, int]:
    """The text with one letter for each token, and how many bytes the tokens had."""
    data, kept, at, size = text.encode(errors="surrogatepass"), [], 0, 0
    for start, end in token_spans(data, apart=True):
        kept.append(data[at:start])
        at, size = end, size + end - start
    return (b"x".join([*kept, data[at:]]).decode(errors="surrogatepass"), size) if size else (text, 0)


def _with_checksum(body: bytes) -> bytes:
    """A short token has room for a digit only."""
    if len(body) < _SHORTEST_BODY:
        return body[:-1] + b"%d" % (crc32(body[:-1]) % 10)
    letter, digit = divmod(crc32(body[:-2]) % 260, 10)
    return body[:-2] + f"{ascii_uppercase[letter]}{digit}".encode()
