import json
from uuid import UUID

from toolwitness import Recorder
from toolwitness.integrations.langchain.places import RunLocation


def test_the_innermost_release_environment_and_user_are_on_every_event(tmp_path):
    with Recorder(tmp_path / "events.jsonl", release="v2", environment="prod", spool=tmp_path / "spool") as recorder:
        recorder.tool_call("a", "search", {})
        with recorder.conversation("trip", user=7, environment="canary", labels={"plan": "free"}), recorder.thread("t"):
            recorder.tool_call("b", "search", {})
            recorder.tool_call("c", "search", {}, labels={"try": 2})
            run = RunLocation.outermost(recorder.envelope(), UUID(int=1)).child({"user_id": "u9"})
        recorder.tool_call("d", "search", {}, **run.envelope)
    inside = {"release": "v2", "environment": "canary", "user": "7"}
    assert [json.loads(line)["labels"] for line in (tmp_path / "events.jsonl").read_text().splitlines()] == [
        {"release": "v2", "environment": "prod"},
        inside | {"plan": "free"},
        inside | {"try": 2},
        inside | {"plan": "free", "user": "u9"},
    ]
