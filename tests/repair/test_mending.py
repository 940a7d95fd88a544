import json
import subprocess
import sys

import pytest

from tests import builders as b
from tests.dialects import wire as w
from tests.repair.histories import SPELLINGS, Writer, blocks_in, mended, with_history
from tests.repair.mending import mend_messages, mend_request
from toolwitness.dialects import ADDED_PREFIX
from toolwitness.history.reading.exchange import read_snapshot
from toolwitness.repair import RecordedResult, results_of
from toolwitness.repair.calls import WRAPPER_KEY
from toolwitness.repair.results import NO_RESULT

every_spelling = pytest.mark.parametrize("writer", list(map(Writer, SPELLINGS)), ids=list(SPELLINGS))
CLAUDE, CHAT = Writer("anthropic"), Writer("chat")
THINKING = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}


def actions(repair):
    return [edit.action for edit in repair.edits]


def results(writer, repair):
    turns = read_snapshot(repair.mended[writer.key], writer.dialect).history.turns
    return w.results_in(turns)


def recorded(*steps):
    return results_of(record.events[0] for record in b.records_of(b.events_of(steps)))


@every_spelling
def test_an_unanswered_call_gets_a_marked_error_in_its_place_and_spelling(writer):
    asked = writer.asks([("a", w.CITY), ("b", w.CITY)])
    repair = mended(writer.event([writer.says("user", "Hi"), *asked, *writer.answers([("b", "Rain")])]))
    added, real = results(writer, repair)
    assert (added.id, added.added, real.id, real.added) == ("a", True, "b", False)
    assert added.is_error or writer.dialect in ("openai-chat", "openai-responses", "otel")  # they have no such flag
    answers = repair.mended[writer.key][1 + len(asked) :]
    first, second = answers if len(answers) == 2 else answers[0].get("parts") or answers[0]["content"]
    assert first.keys() - {"is_error", "name", "status", "outcome", "tool_name", "toolName"} == second.keys()
    assert [edit.event_fields() for edit in repair.edits] == [
        {"action": "add_result", "call_id": "a", "before": None, "after": {"content": NO_RESULT, "is_error": True}}
    ]


@every_spelling
def test_a_real_result_takes_the_place_of_a_placeholder(writer):
    start = [writer.says("user", "Hi"), *writer.asks([("a", w.CITY)]), *writer.answers([("a", NO_RESULT)])]
    repair = mended(writer.event([*start, writer.says("user", "Well?"), *writer.answers([("a", "Rain")])]))
    assert repair.mended[writer.key] == [*start[:-1], *writer.answers([("a", "Rain")]), writer.says("user", "Well?")]


@every_spelling
def test_a_result_that_was_recorded_elsewhere_is_put_back_but_never_reported_as_added(writer):
    event = writer.event([writer.says("user", "Hi"), *writer.asks([("a", w.CITY)])])
    repair = mended(event, [RecordedResult("a", "Rain")])
    [result] = results(writer, repair)
    assert ("Rain" in result.text, result.is_error, result.added) == (True, False, False)
    assert [(edit.action, edit.event_fields()) for edit in repair.edits] == [("restore_result", None)]


def test_the_result_of_an_earlier_call_with_the_same_id_is_not_used():
    earlier = recorded(b.call(), b.result())
    assert actions(mended(CHAT.event([w.ASK, w.chat_calls("a")]), earlier)) == ["add_result"]


def test_a_result_that_may_answer_either_of_two_calls_is_neither_guessed_nor_denied():
    repair = mended(CHAT.event([w.ASK, w.chat_calls("a"), w.ASK, w.chat_calls("a")]), [RecordedResult("a", "Rain")])
    assert (repair.edits, [left.path for left in repair.unmended]) == (
        (),
        ["messages[1].tool_calls[0]", "messages[3].tool_calls[0]"],
    )


def test_of_a_reduced_result_the_reduction_is_put_back():
    assert [each.content for each in recorded(b.result(), b.reduction(content="Short."))] == ["Short."]


def test_a_stray_result_is_never_given_to_an_unanswered_call_and_keeps_its_picture():
    picture = {"type": "image", "source": {"type": "base64", "data": "AA=="}}
    stray = w.answer("x", content=[w.text("Rain"), picture])
    repair = mended(CLAUDE.event([w.ASK, w.assistant(w.use()), w.user(stray)]))
    added, note, kept = repair.mended["messages"][2]["content"]
    assert (added["content"], kept) == (NO_RESULT, picture)
    assert note["text"].startswith(ADDED_PREFIX)
    assert note["text"].endswith("\nRain")


def test_broken_arguments_are_wrapped_verbatim():
    repair = mended(CHAT.event([w.ASK, w.chat_calls("a", arguments=b.CUT_ARGUMENTS), w.chat_answer()]))
    written = repair.mended["messages"][1]["tool_calls"][0]["function"]["arguments"]
    assert json.loads(written) == {WRAPPER_KEY: b.CUT_ARGUMENTS}


def test_an_invalid_langchain_call_stays_invalid_so_that_no_graph_runs_it():
    [message] = mend_messages(Writer("langchain-fields").asks([("a", b.CUT_ARGUMENTS)])).mended
    assert message["tool_calls"] == []
    for text in (message["invalid_tool_calls"][0]["args"], message["content"][0]["partial_json"]):
        assert json.loads(text) == {WRAPPER_KEY: b.CUT_ARGUMENTS}


@pytest.mark.parametrize(
    ("beside", "edits"),
    [([w.use()], ["strip_blocks"]), ([w.use(input={})], []), ([w.text()], [])],
    ids=["the whole call", "a call without arguments", "no call"],
)
def test_an_artifact_is_stripped_only_where_its_call_survives(beside, edits):
    repair = mend_messages([w.assistant(*beside, {"type": "input_json_delta", "partial_json": w.CITY_TEXT})])
    assert actions(repair) == edits
    assert [left.reason for left in repair.unmended] == ([] if edits else ["streaming_artifact"])


def test_a_text_keeps_its_words_when_a_merged_chunk_is_stripped():
    merged = w.text() | {"id": "a", "name": "weather", "args": w.CITY_TEXT}
    assert mend_messages([w.assistant(merged, w.use())]).mended == [w.assistant(w.text(), w.use())]


@pytest.mark.parametrize(
    "event",
    [
        CLAUDE.event([w.ASK, w.assistant(w.use(type="server_tool_use")), w.ASK]),
        CLAUDE.event([w.ASK, w.assistant(w.use(), w.use(input={})), w.user(w.answer())]),
        CHAT.event([w.ASK, w.chat_calls("a"), w.user(w.answer())]),
        Writer("responses").event([w.ASK, w.item_call(type="computer_call")]),
        Writer("gemini").event([w.GEMINI_ASK, w.gemini_calls("f"), w.gemini_answers("f")]) | {"model": "gemini-3-pro"},
    ],
    ids=["server call", "whose result", "result in another dialect", "screenshot", "signature"],
)
def test_what_would_have_to_be_invented_is_named_and_left(event):
    repair = mended(event)
    assert repair.mended == event["request"]
    assert {left.reason for left in repair.unmended} == blocks_in(event) != set()


def test_calls_without_ids_are_answered_by_name():
    event = Writer("gemini").event([w.GEMINI_ASK, w.gemini_calls("f", "g"), w.gemini_answers("g")])
    parts = mended(event).mended["contents"][2]["parts"]
    assert parts[0] == {"functionResponse": {"name": "f", "response": {"error": NO_RESULT}}}


def test_an_edit_before_a_thinking_block_warns_and_one_after_it_does_not():
    asked = [w.ASK, w.assistant(THINKING, w.use())]
    assert mended(CLAUDE.event(asked)).warnings == ()
    [warning] = mended(CLAUDE.event([*asked, w.ASK, w.assistant(THINKING, w.text()), w.ASK])).warnings
    assert "messages[3].content[0]." in warning


def test_edits_name_places_in_the_original():
    repair = mended(CHAT.event([w.ASK, w.chat_calls("a"), w.ASK, w.chat_calls("b" * 50), w.chat_answer("b" * 50)]))
    assert [edit[:2] for edit in repair.edits] == [
        ("add_result", "messages[1].tool_calls[0]"),
        ("rename_call", "messages[3].tool_calls[0]"),
    ]


def test_a_refusal_whose_cause_is_mended_is_not_held_against_the_rest():
    refusal = w.refused("An assistant message with 'tool_calls' must be followed by tool messages")
    repair = mended(CHAT.event([w.ASK, w.chat_calls("a", "b"), w.chat_answer()]) | refusal)
    assert (actions(repair), repair.unmended) == (["add_result"], ())


def test_a_call_that_may_still_be_answered_is_left_open():
    repair = mend_messages([w.ASK, w.chat_calls("a")])
    assert (repair.edits, len(repair.unobservable)) == ((), 1)


def test_messages_that_were_sent_as_json_text_stay_text():
    event = CHAT.event(json.dumps([w.ASK, w.chat_calls("a")]))
    repair = mended(event)
    assert json.loads(repair.mended["messages"])[2]["content"] == NO_RESULT
    assert blocks_in(with_history(event, repair)) == set()


@pytest.mark.parametrize("body", [None, "text", [], {}, {"input": "Hi"}, {"contents": w.GEMINI_ASK}, {"messages": [1]}])
def test_a_body_with_nothing_to_mend_comes_back(body):
    assert mend_request(body).mended == body


def test_an_agent_can_import_it_without_the_store_or_the_processor():
    code = "import sys, toolwitness.repair; sys.exit(bool({'chdb', 'faust', 'click', 'aiohttp'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
