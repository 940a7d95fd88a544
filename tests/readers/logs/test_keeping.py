import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.readers.logs.writing import NOW, ROLLOUT, SESSION, calls, payload, prompt, read, text_of
from toolwitness.audit.offline import judge_all
from toolwitness.findings.policy import Policy
from toolwitness.readers.files import ZstdFile, read_paths
from toolwitness.readers.records import revive
from toolwitness.services.steps import steps_of

BRANCHED = [*SESSION, calls("x", "d", "m3", "c4"), prompt("p", "d"), calls("y", "p", "m4", "c5", "c6")]


@pytest.mark.parametrize("lines", [BRANCHED, ROLLOUT, [payload()]], ids=["claude code", "codex", "litellm"])
def test_each_line_is_kept_once_and_reads_the_same_alone(lines):
    records = read(lines)
    assert [record.original for record in records] == text_of(lines).splitlines()
    for record in records:
        filing = {name: getattr(record, name) for name in ("form", "conversation", "id", "time", "source")}
        assert revive(record.original, **filing) == record
        assert {event.id for event in record.events} <= {record.id}


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.sampled_from([BRANCHED, ROLLOUT]), st.data())
def test_a_log_read_while_it_was_written_ends_with_the_same_findings(lines, data):
    text = text_of(lines)
    early, whole = read(text[: data.draw(st.integers(text.index(b"\n"), len(text)))]), read(text)
    assert list(judge_all(early + whole, Policy())) == list(judge_all(whole, Policy()))
    known = {(record.conversation, record.id, record.digest) for record in whole}
    left_over = [record for record in early if (record.conversation, record.id, record.digest) not in known]
    assert [record.id.partition("-")[0] for record in left_over] in ([], ["unfinished"])


def test_a_line_with_nothing_to_judge_is_shown():
    assert "ExportReader" in next(step.summary for step in steps_of(read(SESSION)) if step.source == "s1.jsonl:1")


def test_a_folder_of_logs_is_read_with_its_compressed_ones(tmp_path):
    with ZstdFile(tmp_path / "rollout-1.jsonl.zst", "w") as file:
        file.write(text_of(ROLLOUT))
    (tmp_path / "agent-a7.meta.json").write_text(json.dumps({"agentType": "Explore"}))
    refused = []
    records = list(read_paths([str(tmp_path)], now=NOW, refuse=refused.append))
    assert ([record.original for record in records], refused) == (text_of(ROLLOUT).splitlines(), [])


def test_damaged_zstd_is_named(tmp_path):
    (tmp_path / "rollout-1.jsonl.zst").write_bytes(b"\x28\xb5\x2f\xfd" + b"\xff" * 40)
    refused = []
    assert list(read_paths([str(tmp_path)], now=NOW, refuse=refused.append)) == []
    assert ["the zstd data is damaged" in str(error) for error in refused] == [True]
