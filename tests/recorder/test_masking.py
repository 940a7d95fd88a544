import json
import sys

import pytest

from tests.masking.samples import KEY, github_token, masker
from toolwitness.masking.masker import Masker
from toolwitness.recorder import Recorder

ADDRESS = "someone@example.com"


def record(destination, tmp_path):
    recorder = Recorder(destination, mask="secrets,emails", mask_key=KEY, spool=tmp_path / "spool")
    with recorder, recorder.conversation(ADDRESS):
        recorder.tool(lambda to: f"Sent to {to}")(ADDRESS)


def written(tmp_path):
    return b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())


def test_the_recorder_sends_the_tokens_that_a_server_would_make(tmp_path):
    record(tmp_path / "events.jsonl", tmp_path)
    _, result = map(json.loads, written(tmp_path).splitlines())
    token = masker().mask_name(ADDRESS)
    assert (result["conversation"], result["content"]) == (token, f"Sent to {token}")


def test_the_spool_holds_only_tokens(tmp_path):
    (tmp_path / "a file").touch()
    record(tmp_path / "a file" / "events.jsonl", tmp_path)
    assert b"email@" in written(tmp_path) and b"someone" not in written(tmp_path)


def test_an_event_that_cannot_be_masked_is_not_sent(tmp_path, monkeypatch):
    mask = Masker.mask
    monkeypatch.setattr(Masker, "mask", lambda self, text: 1 / 0 if b"tool." in text else mask(self, text))
    record(tmp_path / "events.jsonl", tmp_path)
    assert b"2 lost because masking raised" in written(tmp_path) and b"someone" not in written(tmp_path)


@pytest.mark.parametrize(("mask", "is_kept"), [(None, False), ("emails", False), ("None", True)])
def test_a_credential_is_masked_unless_that_is_turned_off(tmp_path, mask, is_kept):
    with Recorder(tmp_path / "events.jsonl", mask=mask, mask_key=KEY) as recorder:
        recorder.tool(lambda: github_token(1))()
    assert (Masker().mask_name(github_token(1)).encode() in written(tmp_path)) != is_kept
    assert (github_token(1).encode() in written(tmp_path)) == is_kept


def test_credentials_need_no_key_and_no_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "re2", None)
    (tmp_path / "a file").touch()
    with Recorder(tmp_path / "a file" / "events.jsonl", spool=tmp_path / "spool") as recorder:
        recorder.tool(lambda: github_token(1))()
    assert b"credential_Github" in written(tmp_path) and b"ghp_" not in written(tmp_path)


def test_masking_without_a_key_is_refused(tmp_path):
    with pytest.raises(ValueError, match="needs a key"):
        Recorder(tmp_path / "events.jsonl", mask=["cards"])
