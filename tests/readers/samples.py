import json
from io import BytesIO

from toolwitness.readers.documents import read_stream

NOW = 1_800_000_000_000_000
TIME = 1_769_850_000_000_000  # 2026-01-31T09:00:00Z
MESSAGES = [
    {"role": "user", "content": "When is high tide?"},
    {"role": "assistant", "tool_calls": [{"id": "t1", "type": "function", "function": {"name": "tides"}}]},
    {"role": "tool", "tool_call_id": "t1", "content": "06:12"},
]
REQUEST = {"model": "gpt-4o", "messages": MESSAGES}


def event(id="e1", **more):
    return {
        "id": id,
        "type": "tool.result",
        "time": "2026-01-31T09:00:00Z",
        "conversation": "c",
        "call_id": "t1",
    } | more


def encode(value, **options):
    return json.dumps(value, **options).encode()


def lines(*values):
    return b"".join((value if isinstance(value, bytes) else encode(value)) + b"\n" for value in values)


def read(data, **options):
    refusals = []
    return list(read_stream(BytesIO(data), "f", now=NOW, refuse=refusals.append, **options)), refusals
