"""Refusals that no rule knows."""

import pytest

from tests import builders as b
from tests.repair.histories import blocks_in, mended

HISTORY = [b.QUESTION, b.asks("toolu_1"), b.tells("toolu_1")]


@pytest.mark.parametrize(
    ("error", "path"),
    [
        ("messages.1.content.0.tool_use.caller: Extra inputs are not permitted", "messages[1].content[0]"),
        ("Unknown parameter: 'messages[2].mood'.", "messages[2]"),
        ("The message at index 1 is not liked", "messages[1]"),
        ("The call toolu_1 has expired", "messages[1].content[0]"),
    ],
)
def test_the_part_that_a_refusal_points_at_is_its_cause_and_is_not_reported_mended(error, path):
    event = b.request(*HISTORY, **b.refused(error))
    findings = b.judge(event)
    part = b.only(findings, "history")
    assert (part.reason, part.evidence["path"], part.enforced) == ("refused_part", path, True)
    assert b.only(findings, "response").caused_by == part.id
    assert [each.reason for each in mended(event).unmended] == ["refused_part"]


@pytest.mark.parametrize("error", ["Unsupported parameter: 'temperature'.", "messages.9: wrong", "tools.0.name: bad"])
def test_a_refusal_that_points_at_no_part_blocks_none_and_is_still_left_by_a_repair(error):
    event = b.request(*HISTORY, **b.refused(error))
    assert blocks_in(event) == set()
    assert [each.check for each in mended(event).unmended] == ["response"]


def test_a_refusal_that_a_rule_explains_blames_nothing_else():
    event = b.request(
        b.QUESTION,
        b.asks("a"),
        b.NUDGE,
        **b.refused("messages.1: `tool_use` ids were found without `tool_result` blocks immediately after: a"),
    )
    assert blocks_in(event) == {"missing_result"}
    assert mended(event).unmended == ()


def test_an_id_that_recurs_in_a_later_turn_is_blocked_and_renamed_only_once_it_is_refused():
    history = [*HISTORY, *HISTORY[1:]]
    assert blocks_in(b.request(*history)) == set()
    event = b.request(*history, **b.refused("messages.3.content.0: `tool_use` ids must be unique"))
    assert blocks_in(event) == {"duplicate_call_id"}
    repair = mended(event)
    assert ([edit.action for edit in repair.edits], repair.unmended) == (["rename_call"], ())


def test_an_error_blocks_the_call_that_it_names_though_the_request_was_not_recorded():
    refused = {"type": "model.call", **b.refused("No tool output found for function call call_7x2k.")}
    findings = b.judge(b.call("call_7x2k"), refused)
    call = b.only(findings, "pairing")
    assert (call.reason, call.resolved, b.only(findings, "response").caused_by) == ("missing_result", False, call.id)
    assert b.only(b.judge(b.call("call_7x2k"), refused, {"type": "model.call", "status": 200}), "pairing").resolved


def test_a_refusal_says_what_changed_since_the_last_accepted_request_and_a_moved_cache_marker_is_no_change():
    notes = [{"role": "user", "content": f"Note {n}."} for n in range(6)]
    accepted = [*notes[:4], notes[4] | {"cache_control": {"type": "ephemeral"}}]
    refused = [notes[0], notes[2], b.NUDGE, notes[4], notes[5]]
    findings = b.judge(b.request(*accepted, status=200), b.request(*refused, **b.refused("No.")))
    [refusal] = [each for each in findings if each.reason == "refused_other"]
    assert refusal.evidence["changes"] == {"since": "e0", "removed": [[1, 1]], "altered": [[2, 2]], "added": [[4, 4]]}


def test_a_block_that_the_refusal_is_not_about_does_not_hide_the_part_that_it_points_at():
    empty = {"role": "user", "content": [{"type": "text", "text": ""}, {"type": "text", "text": "Tides?"}]}
    error = "messages.1.content.0: Invalid `signature` in `thinking` block"
    event = b.request(empty, *HISTORY[1:], url="https://api.anthropic.com/v1/messages", **b.refused(error))
    findings = {each.reason: each for each in b.judge(event) if each.verdict == "blocked"}
    assert findings["refused_content"].caused_by == findings["refused_part"].id
    assert "empty_content" in findings
