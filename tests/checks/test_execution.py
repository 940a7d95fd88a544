import pytest

from tests import builders as b


def rounds(count, content=lambda n: "None yet."):
    return [message for n in range(count) for message in (b.asks(f"c{n}"), b.tells(f"c{n}", content=content(n)))]


def loops(*steps, **policy):
    found = b.judge(*steps, **policy)
    return [(each.subject, each.evidence["rounds"]) for each in found if each.reason == "repeated_call"]


@pytest.mark.parametrize("window", [4, 100])
def test_a_loop_is_one_finding_however_many_requests_show_it(window):
    history = rounds(12)
    assert loops(*(b.request(b.QUESTION, *history[:end][-window:]) for end in range(2, 25, 2))) == [("c0", 12)]


def test_four_rounds_a_new_result_a_users_word_or_a_polling_tool_is_no_loop():
    assert loops(b.request(b.QUESTION, *rounds(5))) == [("c0", 5)]
    assert loops(b.request(b.QUESTION, *rounds(4))) == []
    assert loops(b.request(b.QUESTION, *rounds(9, str))) == []
    assert loops(b.request(b.QUESTION, *rounds(8)[:8], b.NUDGE, *rounds(8)[8:])) == []
    assert loops(b.request(b.QUESTION, *rounds(9)), polling_tools=("ferries",)) == []


def test_tool_events_show_a_loop_by_their_rounds():
    steps = [step(f"c{n}", round=n) for n in range(6) for step in (b.call, b.result)]
    assert loops(*steps) == [("c0", 6)]
    assert loops(*steps[:6], {"type": "model.call", "round": "answer", "status": 200}, *steps[6:]) == []
