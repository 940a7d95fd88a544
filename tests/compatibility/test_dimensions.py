"""Findings that were stored before there were dimensions."""

import csv
import io

from tests.cli.invoke import run, run_json
from tests.compatibility.freeze import STORES
from tests.compatibility.test_stores import unpacked
from toolwitness.store import open_store


def test_old_findings_are_sound_and_gain_their_dimensions_by_replay(tmp_path):
    store = ["--store", unpacked(STORES / "format-7", tmp_path)]
    assert "replay --apply" in run("verify", *store).stdout
    before = {each["id"]: each["labels"] for each in run_json("findings", *store)}
    assert "same verdict, new labels" in run("replay", "--apply", *store).stdout
    after = {each["id"]: each["labels"] for each in run_json("findings", *store)}
    assert (before.keys(), any(before.values()), any(after.values())) == (after.keys(), False, True)
    assert "replay --apply" not in run("verify", *store).stdout


def test_damage_to_an_old_finding_is_still_found(tmp_path):
    store = unpacked(STORES / "format-7", tmp_path)
    with open_store(store, create=False) as opened:
        damage = "UPDATE verdict = 'passed' WHERE conversation = 'harbour-42' SETTINGS mutations_sync = 2"
        opened.database.command(f"ALTER TABLE stored_findings {damage}")
    assert "differ in verdict" in run("verify", "--store", store, exits=1).stdout


def test_the_old_copy_of_a_withdrawn_finding_is_exported_with_empty_dimensions(tmp_path):
    store = unpacked(STORES / "format-7", tmp_path)
    with open_store(store, create=False) as opened:
        opened.database.command(
            "ALTER TABLE stored_findings DELETE WHERE conversation = 'late' SETTINGS mutations_sync = 2"
        )
    text = run("export", "--format", "csv", "--release", "(none)", "--store", store).stdout_bytes.decode("utf-8-sig")
    withdrawn = [row for row in csv.DictReader(io.StringIO(text)) if row["withdrawn"] == "true"]
    assert {(row["release"], row["labels"]) for row in withdrawn} == {("", "{}")}
    run("export", "--output", tmp_path / "all.parquet", "--store", store)
