"""Steady traffic and erasures for the fault run, each from a thread of its own."""

import json
from collections import defaultdict, deque
from contextlib import suppress
from itertools import count
from random import Random

import urllib3

from tests import builders as b
from tests.audit import traffic
from tests.readers.otlp import spans as s
from tests.system.agents import line_of
from tests.system.cluster import toolwitness
from toolwitness.store.errors import StoreError

SECRET = "pilot@harbour.example"
_PAUSE_SECONDS = 0.3
_ERASE_EVERY_SECONDS = 20
_LONG_AGO = 1_700_000_000 * 10**9  # an erasure keeps out only what is dated before it


def moving_spans(number):
    """Three exports. The first spans name no conversation, join `main` with the second, and two go on to `sub`."""

    def placed(span):
        return span | {"traceId": f"{number + 1:032x}", "startTimeUnixNano": str(_LONG_AGO + int(span["spanId"], 16))}

    def tool(n, parent):
        return placed(s.tool(n, f"c{n}", {"gen_ai.tool.call.result": f"Ask {SECRET} today."}, inside=parent))

    def model(n, parent, name, *calls):
        return placed(s.chat(n, [s.ASK], s.calls(*calls), {"session.id": f"{name}-{number}"}, inside=parent))

    return [
        s.export(tool(8, 7), tool(7, 5), tool(3, 1)),
        s.export(model(2, 1, "main", "c3", "c4", "lost"), tool(4, 1)),
        s.export(model(6, 5, "sub", "c7")),
    ]


class Load:
    def __init__(self, cluster, seed):
        self.events, self.exports = [], []  # the lines that were acknowledged
        self.erased = []
        self._cluster = cluster
        self._random = Random(seed)
        self._recent = deque(maxlen=20)  # conversations of which a part is yet to be sent

    def send(self, stop):
        """Each conversation is spread over several turns, so that every fault meets some that are half sent."""
        rng, due, turns = self._random, defaultdict(list), count()
        while not stop.wait(_PAUSE_SECONDS):
            turn = next(turns)
            steps = [step for n in "abcd" for step in (b.call(n), b.result(n, content=f"Ask {SECRET} today."))]
            name = f"sound-{turn}" if turn % 3 else f"faulty-{turn}"
            for event in b.events_of(steps, name) if turn % 3 else traffic.conversation(rng, name, 20):
                for _ in range(1 if rng.random() < 0.95 else 2):
                    due[turn + rng.choice([0, 0, 3, 20])].append(event)
            self._recent.append(name)
            if turn % 6 == 0:
                for delay, export in zip((0, 8, 16), moving_spans(turn), strict=True):
                    due[turn + delay].append(export)
            self._post(due.pop(turn, []))
        self._post([each for later in sorted(due) for each in due[later]])

    def erase(self, stop, then):
        """Conversations that are still being sent, and one that spans have moved to."""
        while not stop.wait(_ERASE_EVERY_SECONDS):
            with suppress(StoreError):
                if names := self._victims():
                    self.erased += names
                    self._cluster.until(lambda names=names: self._erase(names), "an erasure to succeed")
                    then()

    def _victims(self):
        # Of a trace that is still being sorted out, what an erasure takes would depend on the moment.
        query = """
            (SELECT DISTINCT conversation FROM events WHERE has(%(recent)s, conversation) LIMIT 2)
            UNION ALL
            (SELECT concat('sub-', splitByChar('-', conversation)[2]) AS sub FROM events
            WHERE match(conversation, '^(main|sub)-') GROUP BY sub
            HAVING count() = 6 AND uniqExact(id) = 6 AND countIf(conversation = sub) = 3 LIMIT 1)"""
        return [name for (name,) in self._cluster.database.rows(query, {"recent": list(self._recent)})]

    def _erase(self, names):
        return not toolwitness(
            "erase", *names, f"--store={self._cluster.store.url}", cwd=self._cluster.folder
        ).returncode

    def _post(self, items):
        if lines := [line_of(item) for item in items if "resourceSpans" not in item]:
            self._until_taken("/v1/events", b"\n".join(lines))
            self.events += lines
        for export in (json.dumps(item).encode() for item in items if "resourceSpans" in item):
            self._until_taken("/v1/traces", export)
            self.exports.append(export)

    def _until_taken(self, path, body):
        def taken():
            with suppress(urllib3.exceptions.HTTPError):
                answer = self._cluster.whole.serve.request("POST", path, body, self._cluster.token)
                assert answer.status in (200, 503), answer.data
                return answer.status == 200

        self._cluster.until(taken, "serve to take a request")
