import csv
import json
from pathlib import Path

import pytest

from tests.cli.invoke import call, run, run_json, write
from toolwitness.store import open_store


@pytest.fixture(autouse=True)
def _reviewed(_in_an_empty_folder):
    odd = call("=1+1", arguments="{", tool="@tool", agent="＝agent", conversation=" -chat")
    run("import", write(Path("events.jsonl"), odd))
    [block] = run_json("findings", "--verdict", "blocked")
    run("review", block["id"], "unsure", "--reviewer", "+a", "--note", "=SUM(A1)")
    run("review", block["id"], "correct", "--reviewer", "+a", "--note", '맞음, "둘"\n째 줄')


def test_json_lines_are_the_findings_with_their_reviews():
    lines, findings = [json.loads(line) for line in run("export").stdout.splitlines()], run_json("findings")
    assert [{name: line[name] for name in findings[0]} for line in lines] == findings
    reviewed = json.loads(run("export", "--review", "correct").stdout)
    assert [review["decision"] for review in reviewed["reviews"]] == ["unsure", "correct"]


def test_csv_holds_no_formula_and_keeps_korean():
    run("export", "--verdict", "blocked", "--output", "out.CSV")
    assert Path("out.CSV").read_bytes().startswith(b"\xef\xbb\xbf")
    with Path("out.CSV").open(encoding="utf-8-sig", newline="") as file:
        first, second = csv.DictReader(file)
    assert (first["note"], second["note"]) == ("'=SUM(A1)", '맞음, "둘"\n째 줄')
    assert not [cell for cell in first.values() if cell.lstrip().startswith(tuple("=+-@＝"))]


def test_parquet_reads_back_with_nested_reviews():
    run("export", "--verdict", "blocked", "--output", "out.parquet")
    query = f"SELECT outcome, reviews.decision, model FROM file('{Path('out.parquet').absolute()}')"
    with open_store(".toolwitness", create=False) as store:
        assert list(store.database.rows(query)) == [("correct", ["unsure", "correct"], None)]


@pytest.mark.parametrize("name", ["out.xlsx", "out.csv.gz", "out.json"])
def test_a_file_is_not_given_another_format_than_its_name_says_unasked(name):
    assert "--format" in run("export", "--output", name, exits=2).stderr
    assert not Path(name).exists()
    run("export", "--output", name, "--format", "jsonl")
    assert Path(name).read_text() == run("export").stdout


def test_a_failed_export_leaves_the_earlier_file():
    Path("out.csv").write_text("earlier")
    run("export", "--output", "out.csv", "--tool", "\udcff", exits=2)
    assert Path("out.csv").read_text() == "earlier"
    assert "absent/out.csv cannot be written" in run("export", "--output", "absent/out.csv", exits=2).stderr
