"""Synthetic values, made at run time from a seed, so that no file holds anything that looks like a real secret."""

import base64
import json
from random import Random
from string import ascii_letters, ascii_lowercase, ascii_uppercase, digits

from toolwitness.masking.masker import Masker
from toolwitness.masking.rules import KEYED_KINDS, MaskRules

KEY = "a key for tests, and nothing else"
ALPHANUMERIC = ascii_letters + digits
URL_SAFE = ALPHANUMERIC + "-_"


def masker(key=KEY, kinds=KEYED_KINDS, **patterns):
    return Masker(MaskRules(kinds, patterns, key))


def noise(rng, length, alphabet=ALPHANUMERIC):
    return "".join(rng.choices(alphabet, k=length - 1)) + rng.choice(digits)


def email(rng):
    name = "".join(rng.choices(ascii_lowercase, k=rng.randint(3, 12)))
    return f"{name}{rng.choice(['', '.x', '+tag', 'é'])}@{rng.choice(['example.com', 'mail.example.org', 'a.test'])}"


def card(rng, gap=None):
    start, length = rng.choice([("4", 16), ("55", 16), ("2221", 16), ("37", 15), ("6011", 16)])
    number = start + noise(rng, length - len(start) - 1, digits)
    total = sum(sum(divmod(int(digit) * (2 - place % 2), 10)) for place, digit in enumerate(reversed(number)))
    number += str(-total % 10)
    cuts = (0, 4, 10, 15) if length == 15 else (0, 4, 8, 12, 16)
    return (rng.choice(["", " ", "-"]) if gap is None else gap).join(
        map(number.__getitem__, map(slice, cuts, cuts[1:]))
    )


def api_key(rng):
    return rng.choice(
        [
            "-".join(["sk", "proj", noise(rng, 156, URL_SAFE)]),
            "-".join(["sk", "ant", "api03", noise(rng, 95, URL_SAFE)]),
            "_".join(["sk", "live", noise(rng, 24)]),
            "_".join(["ghp", noise(rng, 36)]),
            "_".join(["hf", noise(rng, 34)]),
            "-".join(["xoxb", noise(rng, 12, digits), noise(rng, 24)]),
            "AK" + "IA" + noise(rng, 16, ascii_uppercase),
            "AI" + "za" + noise(rng, 35, URL_SAFE),
            ".".join(["eyJ" + noise(rng, 33, URL_SAFE), "eyJ" + noise(rng, 120, URL_SAFE), noise(rng, 43, URL_SAFE)]),
        ]
    )


def private_key(rng):
    lines = [noise(rng, length, ALPHANUMERIC + "+/") for length in (64, 64, 64, 20)]
    return "\n".join(["-----BEGIN {0} KEY-----", *lines, "-----END {0} KEY-----"]).format("PRIVATE")


def signed_token(rng):
    parts = ({"alg": "HS256", "typ": "JWT"}, {"sub": noise(rng, 12), "exp": 1_900_000_000})
    encoded = [base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in parts]
    return ".".join([*encoded, noise(rng, 43, URL_SAFE)])


def credential(rng):
    """Of any issuer, with its real length and alphabet."""
    start, alphabet, length = rng.choice(
        [
            ("sk ant api03 ", URL_SAFE, 95),
            ("sk ant oat01 ", URL_SAFE, 95),
            ("sk proj ", URL_SAFE, 156),
            ("sk ", ALPHANUMERIC, 48),
            ("sk or v1 ", "0123456789abcdef", 64),
            ("sk_live_", ALPHANUMERIC, 99),
            ("ghp_", ALPHANUMERIC, 36),
            ("github_pat_", ALPHANUMERIC, 82),
            ("glpat ", URL_SAFE, 20),
            ("hf_", ALPHANUMERIC, 34),
            ("npm_", ALPHANUMERIC, 36),
            ("gsk_", ALPHANUMERIC, 52),
            ("ya29.", URL_SAFE, 180),
            (f"xoxb {noise(rng, 12, digits)} {noise(rng, 13, digits)} ", ALPHANUMERIC, 24),
            ("AK" + "IA", ascii_uppercase + "234567", 16),
            ("AI" + "za", URL_SAFE, 35),
        ]
    )
    return start.replace(" ", "-") + noise(rng, length, alphabet)


def github_token(seed):
    return "_".join(["ghp", noise(Random(seed), 36)])


def alone(make):
    return lambda rng: (make(rng), "{}")


# Each gives a value, and the text around it.
COVERED = {
    "emails": alone(email),
    "cards": alone(card),
    "keys with a prefix": alone(api_key),
    "private keys": alone(private_key),
    "named secrets": lambda rng: (
        noise(rng, rng.randint(8, 40)),
        rng.choice(["DB_PASSWORD={}", '"api_key": "{}"', "client_secret: {}", "GITHUB_TOKEN='{}'", "?token={}&a=1"]),
    ),
    "headers and URLs": lambda rng: (
        noise(rng, 24),
        rng.choice(["Authorization: Bearer {}", "postgres://app:{}@db.example.com/app"]),
    ),
}
CREDENTIALS = {
    "credentials with a prefix": alone(credential),
    "signed tokens": alone(signed_token),
    "AWS secret keys": lambda rng: (
        noise(rng, 40, ALPHANUMERIC + "+/"),
        rng.choice(["aws_secret_access_key = {}", '"SecretAccessKey": "{}"', "AWS_SECRET_ACCESS_KEY='{}'"]),
    ),
}
NOT_COVERED = {
    "keys with no prefix or name": alone(lambda rng: noise(rng, 32, "0123456789abcdef")),
    "passwords in prose": lambda rng: (noise(rng, 12), "my password is {}"),
    "emails spelled out": alone(lambda rng: email(rng).replace("@", " at ")),
    "cards with dots": alone(lambda rng: card(rng, ".")),
}


def sentence(rng, make):
    value, around = make(rng)
    before, after = (
        rng.choice(["", "See ", "Line one.\n", "→\t", '("']),
        rng.choice(["", " and so on.", "\nNext", '")']),
    )
    return value, before + around.replace("{}", value) + after


def nested(rng, text, depth):
    """The text in JSON, in a string in JSON, and so on, as several encoders write it."""
    for _ in range(depth):
        text = json.dumps({"text": text}, ensure_ascii=rng.random() < 0.5)
        if rng.random() < 0.3:
            text = text.replace("@", "\\u0040").replace("=", "\\u003d")
    return text


def levels(text, depth):
    """The text at each depth of `nested`, the outermost first."""
    found = [text]
    for _ in range(depth):
        found.append(json.loads(found[-1])["text"])
    return found
