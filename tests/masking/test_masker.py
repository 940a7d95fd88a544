import base64
import json
import re
from random import Random

import pytest

from tests.benchmarks import runs
from tests.masking import samples
from tests.masking.samples import card, masker
from toolwitness.masking.rules import MaskingError

MASKER = masker()
ADDRESS = "someone@example.com"


def masked(text, using=MASKER):
    return using.mask(text.encode()).text.decode()


@pytest.mark.parametrize("kind", samples.COVERED)
def test_a_value_goes_at_any_depth_and_every_size_stays(kind):
    rng = Random(kind)
    for _ in range(80):
        value, text = samples.sentence(rng, samples.COVERED[kind])
        sent = samples.nested(rng, text, depth := rng.randint(1, 3))
        kept = masked(sent)
        before, after = samples.levels(sent, depth), samples.levels(kept, depth)
        assert not any(part in after[-1] for part in re.split(r"\s", value) if len(part) > 10)
        assert value not in after[-1] and after[-1] == masked(text)
        assert len(after[-1].encode()) == len(text.encode())
        assert [len(each.split()) for each in after] == [len(each.split()) for each in before]
        assert not value.isascii() or list(map(len, after[1:])) == list(map(len, before[1:]))
        assert MASKER.mask(kept.encode()) == (kept.encode(), True)


def test_a_token_names_its_kind_and_depends_on_the_value_and_the_key():
    rng = Random(1)
    assert masked(ADDRESS).startswith("email@")
    assert masked(card(rng, " ")).startswith("card_")
    assert masked(f"Bearer {samples.noise(rng, 24)}").startswith("Bearer secret_")
    assert masked(ADDRESS) == masked(ADDRESS, masker()) != masked(ADDRESS, masker("another key, long enough"))
    assert len({masked(f"user{n:04}@example.com") for n in range(2000)}) == 2000


def test_only_the_kinds_asked_for_are_masked():
    assert masked(ADDRESS, masker(kinds=("cards", "secrets"))) == ADDRESS


def test_a_card_that_is_a_json_number_stays_a_number():
    number = int(card(Random(2), ""))
    kept = json.loads(masked(json.dumps({"a": number, "b": [1, number], "c": json.dumps({"n": number})})))
    assert kept["a"] == kept["b"][1] == json.loads(kept["c"])["n"] != number
    assert type(kept["a"]) is int and len(str(kept["a"])) == len(str(number))


def test_what_only_looks_like_a_value_is_left():
    rng = Random(3)
    number, blob = card(rng, ""), base64.urlsafe_b64encode(rng.randbytes(300)).decode()
    for text in (
        json.dumps({"spanId": number, "score": float(f"0.{number}"), "max_tokens": 1234567}),
        json.dumps({"signature": f"{blob}-{number}-sk-{blob}"}),
        "Basic Responsibilities. Bearer authentication/authorization, token = base64.b64encode(raw)",
        "logo@2x.png, react@18.2.0, sk-learn-getting-started-guide, password = os.environ.get(name)",
        '{"password": {"type": "string"}, "api_key": "[redacted]", "secret": "REDACTED"}',
    ):
        assert MASKER.mask(text.encode()) == (text.encode(), False)


def test_unreadable_input_is_masked_too():
    assert ADDRESS.encode() not in MASKER.mask(b'\xff{"to": "%b' % ADDRESS.encode()).text
    assert b"someone" not in MASKER.mask(f"to {ADDRESS} now".encode("utf-16")).text.replace(b"\0", b"")


def test_a_value_is_found_anywhere_in_a_long_text_full_of_escapes():
    text = f'line "one"\n{ADDRESS}\n' * 4000
    assert json.loads(masked(json.dumps(text))) == text.replace(ADDRESS, masked(ADDRESS))


@pytest.mark.parametrize("as_text", [False, True])
def test_a_value_that_a_stream_cut_into_deltas_is_masked(as_text):
    arguments = json.dumps({"note": "a\nb", "to": ADDRESS})
    for size in range(1, 12):
        chunks = [{"delta": {"partial_json": arguments[n : n + size]}} for n in range(0, len(arguments), size)]
        sent = json.dumps({"response": "\n".join(map(json.dumps, chunks)) if as_text else chunks})
        response = json.loads(kept := masked(sent))["response"]
        chunks = map(json.loads, response.split("\n")) if as_text else response
        assert "".join(chunk["delta"]["partial_json"] for chunk in chunks) == masked(arguments)
        assert masked(kept) == kept


def test_an_own_pattern_masks_its_first_group_or_else_its_match():
    own = masker(kinds=(), employee=r"EMP-\d+", pin=r"pin\W+(\d+)")
    kept = json.loads(masked('{"who": "EMP-0123456789012345", "pin": 123456789012}', own))
    assert kept["who"].startswith("employee_") and kept["pin"] != 123456789012 and type(kept["pin"]) is int


@pytest.mark.parametrize("pattern", [r"\d+", r"\d{3}", r"x\S+", r"x.{1,40}", r"[a-z]{5,}@\S+", r"\\\w+"])
def test_json_stays_json_whatever_an_own_pattern_matches(pattern):
    own = masker(own=pattern)
    inner = {"a": ["x1234 y", -0.5, 1e300, 123456789012345, True, None], "b": f'x\\d "q"\n{ADDRESS}'}
    kept = masked(json.dumps({"a": json.dumps(inner), "b": inner}), own)
    text, plain = json.loads(kept).values()
    assert len(json.loads(text)) == len(plain) == 2
    assert masked(kept, own) == kept


def test_masking_any_jumble_twice_changes_nothing():
    rng = Random(4)
    for _ in range(600):
        bits = [samples.email(rng), card(rng), samples.api_key(rng), "password=", "Bearer ", *'@._- \n"\\:,', "://"]
        once = masked(json.dumps("".join(rng.choices(bits, k=6))))
        assert isinstance(json.loads(once), str) and masked(once) == once


@pytest.mark.parametrize("form", ["events", "spans"])
def test_a_repeated_message_is_scanned_once(form):
    own, lines = masker(), [line for line, _ in runs.lines(60, form)]
    for line in lines:
        own.mask(line)
    assert own.scanned_bytes < sum(map(len, lines)) / 5


def test_a_long_prompt_is_not_scanned_again_for_an_event_s_new_id():
    own, request = masker(), {"system": "Be brief. " * 1000, "messages": [{"role": "user", "content": "Hello"}]}
    for n in range(5):
        own.mask(json.dumps({"id": n, "request": request}).encode())
    assert own.scanned_bytes < 11_000


@pytest.mark.parametrize("pattern", ["(?<=a)b", "(", "a*"])
def test_a_pattern_that_cannot_be_used_is_refused_by_its_name(pattern):
    with pytest.raises(MaskingError, match="The pattern mine"):
        masker(mine=pattern)
