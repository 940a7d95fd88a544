import random

import orjson
import pytest

from tests.benchmarks import runs
from toolwitness.findings.policy import Policy
from toolwitness.history.incremental.summariser import Summariser
from toolwitness.history.reading import raw_messages
from toolwitness.history.reading.memo import Memo
from toolwitness.history.reading.recent import RecentRuns
from toolwitness.history.rules.summaries import Sizes
from toolwitness.ledger.conversation import Conversation
from toolwitness.masking.masker import Masker
from toolwitness.readers.masked import without_credentials
from toolwitness.readers.records import read_event


def request(agent, messages):
    envelope = {"id": len(messages), "type": "model.call", "time": 1772355600, "conversation": agent}
    return orjson.dumps(envelope | {"request": {"messages": messages}})


def history(rng, length):
    return [{"role": "user", "content": rng.randbytes(300).hex(" ")} for _ in range(length)]


@pytest.fixture(autouse=True)
def _room_for_few_texts(monkeypatch):
    monkeypatch.setattr(raw_messages, "_RECENT", RecentRuns())
    monkeypatch.setattr(raw_messages, "_PARSED", Memo())
    monkeypatch.setattr(RecentRuns, "capacity", 400_000)
    monkeypatch.setattr(Memo, "size", 100)


def test_a_history_is_not_read_again_when_more_agents_take_turns_than_there_is_room_for():
    rng, masker = random.Random(1), Masker()
    histories = {f"agent-{n}": history(rng, 140) for n in range(20)}
    for agent, messages in histories.items():
        without_credentials(read_event(request(agent, messages[:-2]), "a"), masker)
    at_first = masker.scanned_bytes
    for agent, messages in histories.items():
        record = without_credentials(read_event(line := request(agent, messages), "a"), masker)
        assert list(record.events[0].request["messages"]) == messages
        assert record.layout.parsed_bytes < len(line) / 10
    assert masker.scanned_bytes - at_first < at_first / 5


@pytest.mark.parametrize("seed", range(10))
def test_an_edit_is_seen_wherever_it_stands_in_a_remembered_history(seed):
    rng, masker = random.Random(seed), Masker()
    histories = {f"agent-{n}": history(rng, 70) for n in range(6)}
    for _ in range(40):
        agent, messages = rng.choice(list(histories.items()))
        messages += history(rng, rng.randrange(3))
        if rng.random() < 0.5:
            message = rng.choice(messages)
            key = "AKIA" + "".join(rng.sample("BCDFGHJKMNPQRSVWXZ234567", 16))
            message["content"] = f"{key} {message['content'][21:]}"
        record = without_credentials(read_event(line := request(agent, messages), "a"), masker)
        assert record.original == Masker().mask(line).text and b"AKIA" not in record.original
        assert list(record.events[0].request["messages"]) == orjson.loads(record.original)["request"]["messages"]


def test_a_result_is_tokenized_once_though_a_cache_marker_passes_over_it():
    counted = []
    conversation = Conversation("run", Policy(), lambda text: counted.append(text) or 1)
    for line, _ in runs.lines(30):
        conversation.add(read_event(line, "a"))
    assert len(counted) == len(set(counted)) > 25


def test_a_round_is_paired_once_though_a_cache_marker_passes_over_it():
    reader = Summariser()
    summaries = [reader.summarise(reader.read(read_event(line, "a").events[0])) for line, _ in runs.lines(30)]
    assert len({segment for summary in summaries for segment in summary.segments}) == len(list(summaries[-1].segments))


def test_texts_with_one_hash_have_their_own_sizes():
    sizes, narrow = Sizes(None), "ab" * 10
    wide = narrow.encode().decode("utf-16-le")
    assert (sizes.of(narrow).bytes, sizes.of(wide).bytes) == (20, 30)
