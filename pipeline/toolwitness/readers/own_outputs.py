"""Recognises what toolwitness itself wrote. It quotes models, ids and messages, but is no record of an agent's."""

import re
from typing import Any

_AGAIN = "give what the agent wrote, or judge the store again with `toolwitness replay`"

# By keys that it always has. The first that fits names it.
_OBJECTS = {
    "conversation check subject verdict reason": f"a finding; {_AGAIN}",
    "finding verdict reason": f"a row about a finding; {_AGAIN}",
    "conversation since finding findings": f"a stuck conversation; {_AGAIN}",
    "conversation type form digest": f"a row of the `events` view; {_AGAIN}",
    "conversation thread role kind text": f"a row of the `messages` view; {_AGAIN}",
    "conversation findings events": f"the answer of `show`; {_AGAIN}",
    "meta data rows statistics": f"the answer of `sql`; {_AGAIN}",
    "total findings next": f"a page of findings; {_AGAIN}",
    "conversations next notice": f"a page of search hits; {_AGAIN}",
    "conversation matched passage": f"a search hit; {_AGAIN}",
    "total problems": f"a list of problems; {_AGAIN}",
    "status cause verdict first_seen": f"a problem; {_AGAIN}",
    "finding reviewer decision": f"a review; {_AGAIN}",
    "rule title fired_at": f"an alert; {_AGAIN}",
    "scope cap avoided let_through": f"a suggestion of `caps`; {_AGAIN}",
    "a b result blocked problems": f"the answer of `compare`; {_AGAIN}",
    "stored derived": f"a change that `replay` found; {_AGAIN}",
    "kind conversation id detail": f"a difference that `verify` found; {_AGAIN}",
    "format conversation checkpoint entries": "a proof; give it to `toolwitness verify --proof`",
    "version known": "a baseline; give it to `toolwitness check --baseline`",
}
_KEYS = [(frozenset(keys.split()), name) for keys, name in _OBJECTS.items()]
_RECORDS_KEYS = ("messages", "contents", "input", "request")  # none of ours has one

# By how they begin. An archive or a table can hold an agent's JSON, which must not be judged in its place.
_FILES = {
    rb'"id","conversation","check",': f"toolwitness's own output, findings as CSV; {_AGAIN}",
    rb'<\?xml[^>]*>\s*<testsuites>\s*<testsuite name="toolwitness"': f"toolwitness's own JUnit report; {_AGAIN}",
    rb"PAR1": f"a Parquet file, such as `toolwitness export` writes; {_AGAIN}",
    rb"PK\x03\x04": "a ZIP archive; unpack it, or if it is a backup, give it to `toolwitness restore`",
    rb"\S+\r?\n\d+\r?\n[\w+/]{43}=\r?\n": "a checkpoint; give it to `toolwitness verify --checkpoint`",
    rb"PRIVATE\+KEY\+": "a private key; give it to `toolwitness seal --key`",
}
_FIRST_BYTES = 512


def own_object(value: Any) -> str | None:
    """Say which of our outputs a JSON value is, if any, and what to do."""
    if not isinstance(value, dict) or not value.keys().isdisjoint(_RECORDS_KEYS):
        return None
    return next((f"toolwitness's own output, {name}" for keys, name in _KEYS if value.keys() >= keys), None)


def own_file(head: bytes) -> str | None:
    """The same for the outputs that are not JSON, by their first bytes."""
    start = head[:_FIRST_BYTES].removeprefix(b"\xef\xbb\xbf").lstrip()
    return next((name for pattern, name in _FILES.items() if re.match(pattern, start)), None)
