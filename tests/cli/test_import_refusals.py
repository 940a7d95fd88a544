from pathlib import Path

from tests.cli.invoke import call, run, write


def test_a_tokenizer_that_cannot_be_loaded_leaves_no_store():
    events = write(Path("events.jsonl"), call())
    assert "tokenizer" in run("import", events, "--store", "kept", "--tokenizer", "absent.json", exits=2).stderr
    assert not Path("kept").exists()
