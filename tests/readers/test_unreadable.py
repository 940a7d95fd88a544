"""Telling whose an unreadable original is."""

import json
import random

import pytest

from toolwitness.readers.unreadable import CONVERSATION, PERHAPS_USER, USER, Name, names_in


@pytest.mark.parametrize(
    "original",
    [
        b'{"labels": {"plan": "free", "user": "u-7"}, "content": "cut he',
        b"{'labels': {'user': 'u-7'}}",
        b'{"Labels":{"user":"u\\u002d7"},}',
        b'{"labels": {"user": u-7}}',
        '{"labels": {"user": "u-7"}}'.encode("utf-16"),
        json.dumps(json.dumps({"labels": {"user": "u-7"}})).encode(),
        b'[{"key": "enduser.id", "value": {"stringValue": "u-7"}}, {"ke',
    ],
)
def test_the_user_is_found_however_the_event_is_broken(original):
    assert list(names_in(original, USER)) == [Name("u-7", is_whole=True)]


def test_a_field_of_that_name_elsewhere_only_may_be_the_user():
    original = b'{"labels": {}, "role": "user", "content": "u-8", "arguments": {"user_id": "u-7"'
    assert not list(names_in(original, USER))
    assert list(names_in(original, PERHAPS_USER)) == [Name("u-7", is_whole=True)]


@pytest.mark.parametrize("seed", range(20))
def test_a_cut_never_gives_another_name_as_whole(seed):
    chance = random.Random(seed)
    name = "".join(chance.choices("ab7 '\"\\{}김é@.", k=chance.randint(1, 12)))
    user = chance.choice([name, 1234567])
    event = {"conversation": name, "labels": {"user": user}, "id": "e"}
    original = json.dumps(event, ensure_ascii=chance.random() < 0.5).encode()
    for kind, expected in ((USER, str(user)), (CONVERSATION, name)):
        assert list(names_in(original, kind)) == [Name(expected, is_whole=True)]
        for end in range(len(original)):
            assert all(each.text == expected for each in names_in(original[:end], kind) if each.is_whole)
