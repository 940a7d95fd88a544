"""Whatever was recorded, reading it neither raises nor changes it."""

import copy
from typing import get_args

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.dialects.wire import BODIES, ROUNDS, STREAMS, exchange, refused, sse
from toolwitness.dialects import looks_like_messages, result_text
from toolwitness.events.models import DialectName
from toolwitness.history.reading.arguments import argument_fault
from toolwitness.history.reading.exchange import read_snapshot
from toolwitness.history.rules.pairing import pair_history, pair_reply
from toolwitness.history.rules.violations import find_violations

REQUESTS = [{key: messages} for _, key, messages in ROUNDS.values()]
RESPONSES = [
    *BODIES.values(),
    *([{chunk[0]: chunk[1]} if isinstance(chunk, tuple) else chunk for chunk in each] for each in STREAMS.values()),
    refused("No tool output found")["response"],
    refused("unknown variant `text`")["response"],
]


def places(value):
    keys = list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from places(value[key])


PIECES = [holder[key] for holder, key in places([REQUESTS, RESPONSES])]
KEYS = sorted({key for _, key in places([REQUESTS, RESPONSES]) if isinstance(key, str)})
ODD = [None, True, 0, -1.5, "", "{", [], {}, [None], [[]], [{}], {"type": []}, {"role": {}}]


def mutated(rng, seeds):
    box = [copy.deepcopy(rng.choice(seeds))]
    for _ in range(rng.randrange(5)):
        holder, key = rng.choice(list(places(box)))
        value = copy.deepcopy(rng.choice(rng.choice([ODD, PIECES])))
        if holder is box or rng.random() < 0.6:
            holder[key] = value
        elif rng.random() < 0.4:
            del holder[key]
        elif isinstance(holder, dict):
            holder[rng.choice(KEYS)] = value
        else:
            holder.insert(key, rng.choice([value, holder[key]]))
    return box[0]


def read_everything(rng):
    request, response = mutated(rng, REQUESTS), mutated(rng, RESPONSES)
    if isinstance(response, list) and rng.random() < 0.5:
        response = sse(*response)
    before = copy.deepcopy((request, response))
    dialect = rng.choice([None, rng.choice(get_args(DialectName))])
    provider = rng.choice([None, "anthropic", "openai", "gemini", "bedrock"])
    status = rng.choice([None, 200, 400])
    exchanges = [exchange(request, response=response, dialect=dialect, provider=provider, status=status)]
    exchanges.append(exchange(request, dialect=dialect, provider=provider, model="gemini-3-pro"))
    for value in request.values() if isinstance(request, dict) else ():
        looks_like_messages(value)
        result_text(value)
        if isinstance(value, list):
            exchanges.append(read_snapshot(value, dialect))
    for read in exchanges:
        find_violations(read)
        for pair in pair_history(read) + pair_reply(read.answer.turns if read.answer else []):
            assert pair.call or pair.results
            assert (pair.call and pair.results) or pair.faults or pair.gap
            if pair.call:
                argument_fault(pair.call)
    assert (request, response) == before


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.randoms(use_true_random=True))
def test_mutated_traffic_is_read_without_raising_or_changing_it(rng):
    for _ in range(20):
        read_everything(rng)


def test_text_nested_too_deeply_to_write_again_is_left_unread():
    assert exchange('{"messages": ' + "[" * 600 + "]" * 600 + "}").history is None
