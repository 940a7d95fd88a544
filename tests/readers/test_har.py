import base64
import json

import pytest

from tests import builders as b
from tests import provider_replies
from tests.cli.invoke import run, run_json
from tests.gateway.serving import KEY
from tests.gateway.upstream import asking
from tests.providers import Call, Reply
from toolwitness.readers.files import read_paths

CALL = "toolu_0123456789ab"
STREAM = "".join(
    provider_replies.stream(
        "anthropic", Reply(calls=[Call(CALL, "ferries", {"port": "Busan"})]), provider_replies.About(1, "m", 9)
    )
)


def entry(second, request, status, text, url="https://api.anthropic.com/v1/messages", **content):
    headers = [{"name": "X-Api-Key", "value": KEY}, {"name": "Cookie", "value": "session=Cc5Dd6Ee7"}]
    return {
        "startedDateTime": f"2026-03-01T21:00:0{second}.000+09:00",
        "request": {"method": "POST", "url": url, "headers": headers, "postData": {"text": json.dumps(request)}},
        "response": {
            "status": status,
            "headers": [{"name": "content-encoding", "value": "br"}],
            "content": {"text": text, **content},
        },
    }


ENTRIES = [
    entry(3, asking(b.QUESTION, b.asks(CALL), b.NUDGE), 400, json.dumps(b.UNPAIRED["response"])),
    entry(2, {"page": "seen"}, 204, "", "https://example.com/count"),
    entry(1, asking(), 200, base64.b64encode(STREAM.encode()).decode(), encoding="base64"),
]


def har(folder, entries=ENTRIES, name="capture.har"):
    (folder / name).write_text(json.dumps({"log": {"version": "1.2", "entries": entries}}, indent=2), "utf-8-sig")
    return folder / name


@pytest.mark.parametrize("name", ["capture.har", "capture.json"])
def test_its_model_calls_are_one_conversation_in_the_order_of_their_times(tmp_path, name):
    har(tmp_path, name=name)
    findings = run_json("check", tmp_path, exits=1)
    assert sorted(f["reason"] for f in findings if f["verdict"] != "passed") == ["missing_result", "refused_pairing"]
    assert len({finding["conversation"] for finding in findings}) == 1


def test_no_header_and_no_other_request_is_kept(tmp_path):
    kept = b"".join(record.original for record in read_paths([str(har(tmp_path))], now=0, refuse=pytest.fail)).decode()
    assert CALL in kept
    assert [each for each in (KEY, "Cc5Dd6Ee7", "example.com") if each in kept] == []


def test_a_file_that_cannot_be_judged_says_why(tmp_path):
    assert "is a model call" in run("check", har(tmp_path, ENTRIES[1:2]), exits=2).stderr
    file = har(tmp_path)
    file.write_bytes(file.read_bytes()[:-99])
    assert "no whole HAR file" in run("check", file, exits=2).stderr


def test_an_answer_that_was_not_saved_is_unobservable(tmp_path):
    findings = run_json("check", har(tmp_path, [entry(1, asking(), 200, None)]), exits=3)
    assert [each["reason"] for each in findings if each["verdict"] != "passed"] == ["response_not_recorded"]
