"""Traffic for a cluster, with a note of all that was acknowledged."""

import json
import random
import time
from collections import defaultdict
from contextlib import contextmanager
from itertools import count

from confluent_kafka import Producer

from tests import builders as b
from tests.audit import traffic
from tests.system.cluster import PATIENCE

POISON = [
    b"",
    None,
    b"null",
    b"\xff\xfe\x00 not UTF-8",
    b'{"id": "cut", "type": "tool.res',
    b"[" * 100_000 + b"]" * 100_000,
    b'{"a":' * 5_000 + b"1" + b"}" * 5_000,
]
_CONVERSATIONS_PER_REQUEST = 100


def line_of(event):
    """Not as the product would write it, so that an original which was written anew shows."""
    return json.dumps(event, separators=(" , ", ": ")).encode()


class Agents:
    def __init__(self, cluster):
        self.lines = []  # acknowledged events
        self.poison = []  # acknowledged values that are no events
        self._cluster = cluster
        self._random = random.Random(3)
        self._numbers = count()
        self._sent, self._acknowledged = {}, defaultdict(float)  # by conversation: its first event, and its last

    def punctual(self, conversation):
        """Whether all of it was on its partition within the call timeout. A busy machine can make a sender late."""
        sent = self._sent.get(conversation)
        return sent is not None and self._acknowledged[conversation] - sent < self._cluster.call_timeout

    def sound(self, calls=10, content="정시 운항"):
        steps = [step for n in range(calls) for step in (b.call(f"c{n}"), b.result(f"c{n}", content=content))]
        return b.events_of(steps, f"sound-{next(self._numbers)}")

    def faulty(self):
        return traffic.conversation(self._random, f"faulty-{next(self._numbers)}", 20)

    def mixed(self, events):
        """Conversations of 20 events; every tenth is faulty."""
        return [self.sound() if n % 10 else self.faulty() for n in range(events // 20)]

    def post(self, conversations):
        """To `serve`, again and again while it pushes back."""
        for start in range(0, len(conversations), _CONVERSATIONS_PER_REQUEST):
            self._post([event for each in conversations[start : start + _CONVERSATIONS_PER_REQUEST] for event in each])

    @contextmanager
    def calls_in_flight(self):
        """The calls are in the store on entry, and their results are sent on exit. Yields their conversations."""
        pairs = [self.sound(calls=1) for _ in range(50)]
        self._cluster.until_drained()
        self.post([[call] for call, _ in pairs])
        self._cluster.until_drained()
        yield [call["conversation"] for call, _ in pairs]
        self.post([[result] for _, result in pairs])

    def produce(self, conversations, *, keyed, **settings):
        """Past `serve`, as any Kafka client could."""
        events = [event for each in conversations for event in each]
        messages = [(event["conversation"] if keyed else None, line_of(event)) for event in events]
        self._produce(messages, settings)
        self.lines += [line for _, line in messages]

    def produce_poison(self):
        self._produce([(key, value) for value in POISON for key in (None, b"\xff")], {})
        self.poison += [value or b"" for value in POISON]

    def _post(self, events):
        lines, names = [line_of(event) for event in events], {event["conversation"] for event in events}
        self._sent = dict.fromkeys(names, time.monotonic()) | self._sent

        def taken():
            answer = self._cluster.serve.request("POST", "/v1/events", b"\n".join(lines))
            assert answer.status // 100 == 2 or answer.status == 503, answer.data
            return answer.status != 503

        self._cluster.until(taken, "serve to take a request")
        self._acknowledged.update(dict.fromkeys(names, time.monotonic()))
        self.lines += lines

    def _produce(self, messages, settings):
        errors = []
        producer = Producer(self._cluster.client | settings)
        for key, value in messages:
            producer.produce(self._cluster.topic, value, key, on_delivery=lambda error, _: errors.append(error))
        producer.flush(PATIENCE)
        assert errors == [None] * len(messages)
