import json

import pytest

from tests.builders import CUT_ARGUMENTS, NUDGE, QUESTION, asks, call, judge, only, result, tells, tool_use

TEXT = {"type": "text", "text": "Looking."}
PIECE = {"type": "input_json_delta", "partial_json": '{"port"'}
SOUND = "original_preserved"


def repaired(action, *before_it, **fields):
    return only(judge(*before_it, {"type": "history.repair", "action": action, "call_id": "a", **fields}), "repair")


@pytest.mark.parametrize(
    ("steps", "after", "reason"),
    [
        ([call()], {"content": "No result.", "is_error": True}, SOUND),
        ([call()], {"type": "tool", "tool_call_id": "a", "content": "No result.", "status": "error"}, SOUND),
        ([call()], {"content": "On time."}, "fabricated_result"),
        ([call()], "On time.", "fabricated_result"),
        ([call(), result()], {"is_error": True}, "already_answered"),
        ([call(), result(), call()], {"is_error": True}, SOUND),
        ([call()], None, "original_not_recorded"),
    ],
)
def test_an_added_result_is_an_error_for_an_unanswered_call(steps, after, reason):
    assert repaired("add_result", *steps, after=after).reason == reason


@pytest.mark.parametrize(
    ("before", "after", "reason"),
    [
        (CUT_ARGUMENTS, CUT_ARGUMENTS, SOUND),
        ('{"port": "Busan"}', {"port": "Busan"}, SOUND),
        (CUT_ARGUMENTS, json.dumps({"raw": CUT_ARGUMENTS}), SOUND),
        (CUT_ARGUMENTS, {"raw": CUT_ARGUMENTS, "error": "not JSON"}, SOUND),
        ("[1]", {"raw": [1]}, SOUND),
        (CUT_ARGUMENTS, "{}", "original_discarded"),
        (None, {}, "original_discarded"),
        (CUT_ARGUMENTS, {"port": "Bus"}, "arguments_invented"),
        (CUT_ARGUMENTS, {"raw": CUT_ARGUMENTS, "port": "Busan"}, "arguments_invented"),
        (None, {"port": "Busan"}, "original_not_recorded"),
    ],
)
def test_rewritten_arguments_invent_nothing(before, after, reason):
    assert repaired("rewrite_arguments", before=before, after=after).reason == reason


@pytest.mark.parametrize(
    ("before", "after", "reason"),
    [
        ([TEXT, tool_use(), PIECE], [TEXT, tool_use()], SOUND),
        ([TEXT, {"type": "text_delta", "text": "Look"}], [TEXT], SOUND),
        ([TEXT | {"name": "ferries", "args": "{"}, tool_use()], [TEXT, tool_use()], SOUND),
        ([TEXT | {"name": "ferries", "args": "{"}], [TEXT], "content_removed"),
        ([TEXT | {"name": "ferries", "args": "{"}, tool_use()], [tool_use()], "content_removed"),
        ([TEXT, PIECE], [TEXT], "content_removed"),
        ([tool_use(), {"type": "tool_call_chunk", "id": "other", "args": "{"}], [tool_use()], "content_removed"),
        ([TEXT, tool_use(), PIECE], [tool_use()], "content_removed"),
        ([tool_use(), tool_use("b"), PIECE], [tool_use()], "content_removed"),
    ],
)
def test_stripping_takes_only_artifacts_whose_call_survives(before, after, reason):
    before, after = ({"role": "assistant", "content": blocks} for blocks in (before, after))
    assert repaired("strip_blocks", before=before, after=after).reason == reason


@pytest.mark.parametrize(
    ("before", "after", "reason"),
    [
        ([QUESTION, asks("a"), tells("a"), NUDGE], [NUDGE], SOUND),
        ([QUESTION, asks("a"), tells("a"), NUDGE], [tells("a"), NUDGE], "pair_split"),
        ([QUESTION, asks("a"), tells("a")], [QUESTION, asks("a")], "pair_split"),
        ([QUESTION, NUDGE, asks("a")], [NUDGE, asks("a")], SOUND),
        (None, [NUDGE], "original_not_recorded"),
    ],
)
def test_dropping_messages_keeps_pairs_whole(before, after, reason):
    assert repaired("drop_messages", before=before, after=after).reason == reason
