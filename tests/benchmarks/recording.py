"""What recording costs an agent: `python -m tests.benchmarks.recording`."""

import json
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from toolwitness import Recorder

ROUNDS = 25_000
ARGUMENTS = {"query": "departures from Busan after noon", "limit": 20}
RESULT = {"rows": [{"sailing": n, "remark": "calm sea and light wind " * 3} for n in range(10)]}  # about 1 KB


def microseconds_an_event(work, finish=lambda: None):
    """CPU time on the agent's own thread, and of the whole process until all is delivered."""
    thread, process = time.thread_time(), time.process_time()
    for number in range(ROUNDS):
        work(number)
    thread = time.thread_time() - thread
    finish()
    return thread / ROUNDS / 2 * 1e6, (time.process_time() - process) / ROUNDS / 2 * 1e6


def main():
    floor, _ = microseconds_an_event(lambda number: (json.dumps(ARGUMENTS), json.dumps(RESULT)))
    print(f"json.dumps of the payloads alone: {floor:.1f} µs an event")
    for name, redact in (("plain", None), ("with a redaction hook", lambda event: event)):
        with TemporaryDirectory() as folder, Recorder(Path(folder, "events"), redact=redact, spool=folder) as recorder:
            search = recorder.tool(lambda query, limit: RESULT)

            def work(number, recorder=recorder, search=search):
                with recorder.conversation(number // 20), recorder.round():
                    search(**ARGUMENTS)

            own, whole = microseconds_an_event(work, lambda recorder=recorder: recorder.flush(60))
            assert Path(folder, "events").read_bytes().count(b"\n") == 2 * ROUNDS
        print(f"{name}: {own:.1f} µs on the agent's thread ({own / floor:.1f} times), {whole:.1f} µs in all")


if __name__ == "__main__":
    main()
