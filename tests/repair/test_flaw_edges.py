"""Mending a flaw loses nothing beside it, and does not change whose turn it is."""

import json

import pytest

from tests import builders as b
from tests.history.test_flaws import ANSWER, CLAUDE, MARKED, PICTURE, chat, claude, image
from tests.repair.mending import mend_request
from toolwitness.events.models import ModelCall
from toolwitness.repair.mending import mend

EMPTY = {"type": "text", "text": ""}


def user(content):
    return {"role": "user", "content": content}


def to_claude(*messages, model="claude-sonnet-4-5", **fields):
    return mend_request({"model": model, "messages": list(messages), **fields}, url=CLAUDE)


@pytest.mark.parametrize(
    "messages",
    [
        [b.QUESTION, ANSWER, user(""), user("")],
        [b.QUESTION, ANSWER, user([EMPTY, EMPTY])],
        [b.QUESTION, ANSWER, user(""), ANSWER | {"content": "{"}],
        [user(""), user([]), ANSWER, b.NUDGE],
    ],
)
def test_the_only_turn_of_the_user_at_either_end_stays(messages):
    repair = to_claude(*messages)
    assert repair.mended["messages"] == messages
    assert {left.reason for left in repair.unmended} == {"empty_content"}


def test_an_empty_message_beside_what_the_user_says_goes():
    repair = to_claude(user(""), b.QUESTION, ANSWER, b.NUDGE, user(""))
    assert (repair.mended["messages"], repair.unmended) == ([b.QUESTION, ANSWER, b.NUDGE], ())


def test_an_empty_prefill_goes_where_the_model_takes_none():
    repair = to_claude(b.QUESTION, ANSWER | {"content": ""}, model="claude-opus-4-6")
    assert (repair.mended["messages"], repair.unmended) == ([b.QUESTION], ())


@pytest.mark.parametrize("said", [{"refusal": "No."}, {"audio": {"id": "audio_1"}}, {"reasoning_content": "Hm."}])
def test_an_empty_list_of_calls_does_not_take_the_rest_of_its_message(said):
    message = {"role": "assistant", "content": None, **said}
    repair = mend_request(chat(then=[message | {"tool_calls": []}, b.NUDGE]))
    assert repair.mended["messages"][3] == message


def test_an_image_in_a_result_of_the_wrong_type_stays_an_image():
    [result] = mend_request(claude(content=["See:", image(10)])).mended["messages"][2]["content"]
    assert result["content"] == [{"type": "text", "text": "See:"}, image(10)]
    assert PICTURE[0] in mend_request(chat(content=PICTURE[0])).mended["messages"][3]["content"]


@pytest.mark.parametrize("spell", [list, json.dumps])
def test_an_empty_block_of_the_system_prompt_goes(spell):
    request = {"model": "claude-sonnet-4-5", "messages": spell([b.QUESTION])}
    assert mend_request(request | {"system": [EMPTY, MARKED]}).mended == request | {"system": [MARKED]}
    assert mend_request(request | {"system": [EMPTY]}).mended == request


def test_automatic_caching_takes_one_of_the_four_marks():
    automatic = {"cache_control": MARKED["cache_control"]}
    assert not to_claude(user([MARKED] * 4), **automatic).edits
    repair = to_claude(user([MARKED] * 4), ANSWER, b.NUDGE, **automatic)
    assert [edit.action for edit in repair.edits] == ["drop_cache_mark"]


@pytest.mark.parametrize(
    ("error", "left"),
    [
        ("messages: text content blocks must be non-empty", []),
        ("Bad request.", []),
        ("messages.1.content.0: Invalid `signature` in `thinking` block", ["refused_part"]),
        ("max_tokens: 99999 > 64000", ["refused_other"]),
    ],
)
def test_mending_a_flaw_does_not_settle_a_refusal_of_something_else(error, left):
    request = claude({"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}, EMPTY, max_tokens=99_999)
    repair = mend(ModelCall.model_construct(request=request, url=CLAUDE, **b.refused(error)))
    assert [edit.action for edit in repair.edits] == ["drop_empty"]
    assert [each.reason for each in repair.unmended] == left
