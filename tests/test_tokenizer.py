import json

import pytest

from tests import builders as b
from toolwitness.tokenizer import TokenizerError, load_counter


@pytest.fixture
def words(tmp_path):
    """One token a word, with a truncation setting that a count must ignore."""
    path = tmp_path / "tokenizer.json"
    truncation = {"direction": "Right", "max_length": 4, "strategy": "LongestFirst", "stride": 0}
    model = {"type": "WordLevel", "vocab": {"?": 0}, "unk_token": "?"}
    parts = {"version": "1.0", "truncation": truncation, "pre_tokenizer": {"type": "WhitespaceSplit"}, "model": model}
    path.write_text(json.dumps(parts))
    return str(path)


def test_the_tokenizer_counts_where_the_producer_did_not(words):
    size = b.only(b.judge(b.call(), b.result(content="w " * 11), cap=10, tokenizer=words), "size")
    assert (size.reason, size.evidence["tokens"], size.evidence["counted_by"]) == (
        "single_result_overflow",
        11,
        "tokenizer",
    )


def test_the_producers_count_comes_first(words):
    size = b.only(b.judge(b.call(), b.result(content="w " * 11, tokens=3), cap=10, tokenizer=words), "size")
    assert (size.reason, size.evidence["counted_by"]) == ("within_cap", "producer")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(TokenizerError, match=r"absent\.json"):
        load_counter(str(tmp_path / "absent.json"))
