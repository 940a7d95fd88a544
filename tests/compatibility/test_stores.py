"""What users stored keeps opening."""

import json
import tarfile

import pytest

from tests import builders
from tests.cli.invoke import run, run_json, write
from tests.compatibility.freeze import NOW, STORES, migration_digests, rows_of, views_digest
from toolwitness.audit.auditor import Auditor
from toolwitness.events.models import EVENT_MODELS
from toolwitness.findings.policy import Policy
from toolwitness.readers.forms import FORMS
from toolwitness.store import open_store
from toolwitness.store.schema.migrate import migrations

FROZEN = sorted(STORES.iterdir())
each_frozen = pytest.mark.parametrize("frozen", FROZEN, ids=[folder.name for folder in FROZEN])


def expected(frozen):
    return json.loads((frozen / "expected.json").read_bytes())


def unpacked(frozen, folder):
    with tarfile.open(frozen / "store.tar.gz") as archive:
        archive.extractall(folder, filter="tar")
    return str(folder / "store")


def restored(frozen, folder):
    run("restore", frozen / "backup.zip", "--store", folder / "store")
    return str(folder / "store")


@each_frozen
@pytest.mark.parametrize("copy", [unpacked, restored])
def test_an_earlier_store_holds_what_it_held_and_goes_on(frozen, copy, tmp_path):
    store = copy(frozen, tmp_path)
    with open_store(store, create=False) as opened:
        for view, held in expected(frozen)["views"].items():
            assert rows_of(opened.database, view, held["columns"]) == held["rows"], view
        auditor = Auditor(opened.audit, Policy())
        auditor.adopt([0])
        assert auditor.due({0: NOW + Policy().wait + 1}) == ["waiting"]

    run("verify", "--store", store)  # if rules have changed, store/maintenance/earlier_rules.py must name their reasons
    steps = [builders.call(), builders.result()]
    events = [event for name in ("waiting", "private", "new") for event in builders.events_of(steps, name)]
    run("import", write(tmp_path / "next.jsonl", *events), "--store", store)
    findings = run_json("findings", "--check", "pairing", "--reason", "paired", "--store", store)
    assert {"waiting", "private", "new"} & {each["conversation"] for each in findings} == {"waiting", "new"}
    assert "would change" in run("replay", "--cap", "1", "--store", store).stdout  # every form is read again
    run("review", findings[0]["id"], "correct", "--store", store)
    reviews = run("sql", "SELECT count() FROM reviews", "--format", "TSV", "--store", store).stdout
    assert int(reviews) == len(expected(frozen)["views"]["reviews"]["rows"]) + 1


@each_frozen
def test_released_migrations_are_never_edited(frozen):
    changed = dict(expected(frozen)["migrations"].items() - migration_digests().items())
    assert not changed, "Stores have had these already. Undo the edit, and add a migration instead."


def test_the_current_format_is_frozen_with_something_of_every_kind(tmp_path):
    frozen = STORES / f"format-{migrations()[-1].number}"
    assert frozen.exists(), "Run `python -m tests.compatibility.freeze`, and commit what it writes."
    assert expected(frozen)["definitions"] == views_digest(), "Views are made again only by a migration. Add one."
    with open_store(unpacked(frozen, tmp_path), create=False) as store:

        def values(query):
            return {value for (value,) in store.database.rows(query)}

        assert values("SELECT type FROM events") >= EVENT_MODELS.keys()
        assert values("SELECT form FROM events") >= FORMS.keys()
        assert values("SELECT withdrawn FROM stored_findings FINAL") == {True, False}
        assert values("SELECT stale FROM reviews") >= {False}
        empty = values("SELECT name FROM system.tables WHERE database = currentDatabase() AND total_rows = 0")
        assert empty <= {"alert_turns", "stored_decision_times", "stored_intents", "stored_sign_outs"}  # these expire
