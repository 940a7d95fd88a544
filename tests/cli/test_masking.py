import json
from pathlib import Path
from zipfile import ZipFile

import pytest

from tests.cli.invoke import UNANSWERED, call, result, run, run_json, write
from tests.masking.samples import KEY
from tests.readers.otlp import spans as s
from toolwitness.store import open_store

pytestmark = pytest.mark.store

ADDRESS = "someone@example.com"
STORE = ("--store", "store")


def sql(query):
    return list(map(json.loads, run("sql", *STORE, "--format", "JSONEachRow", query).stdout_bytes.splitlines()))


def test_nothing_unmasked_is_kept_and_the_clear_value_still_finds_it():
    own = {"conversation": ADDRESS, "labels": {"user": ADDRESS}}
    log_line = {"type": "user", "uuid": "u", "parentUuid": None, "sessionId": "s", "message": {"content": ADDRESS}}
    Path("in").mkdir()
    write(
        Path("in", f"of {ADDRESS} .jsonl"),
        f"damaged {ADDRESS}",
        call(arguments=json.dumps({"to": ADDRESS}), **own),
        result(content=ADDRESS, **own),
        call(id="plain"),
        s.export(s.tool(1, "a", {"gen_ai.tool.call.result": ADDRESS})),
        {"role": "user", "content": ADDRESS},
        {"role": "assistant", "content": "Noted."},
    )
    write(Path("in", "log.jsonl"), log_line)
    assert "someone" not in run("import", "in", *STORE, "--mask", "secrets,cards,emails").output
    assert "0 new events" in run("import", "in", *STORE, "--mask", "Emails").output
    assert Path("store/mask.key").stat().st_mode & 0o077 == 0

    events = sql("SELECT id, masked, original FROM events")
    assert len(events) == 7 and [each["id"] for each in events if not each["masked"]] == ["plain"]
    assert all(each["masked"] == ("email@" in each["original"]) for each in events)
    run("backup", "all.zip", *STORE)
    with ZipFile("all.zip") as backup:
        tables = b"".join(map(backup.read, backup.namelist()))
    assert b"email@" in tables and b"someone" not in tables
    assert Path("store/mask.key").read_bytes().strip() not in tables
    run("verify", *STORE)

    [shown] = run_json("show", ADDRESS, *STORE)
    assert "paired" in [each["reason"] for each in shown["findings"]]
    for flag in ("--conversation", "--user"):
        assert len(run_json("findings", *STORE, flag, ADDRESS)) == len(shown["findings"])
    assert "Erased 1 conversation with 2 events" in run("erase", "--user", ADDRESS, *STORE).output
    assert "1 had been erased before" in run("erase", ADDRESS, *STORE).output


def test_the_settings_give_kinds_patterns_and_a_key():
    Path("toolwitness.toml").write_text(f"mask = ['emails']\nmask_key = '{KEY}'\n[mask_patterns]\nstaff = 'EMP-\\d+'\n")
    run("import", write(Path("in.jsonl"), result(content=f"{ADDRESS} EMP-0123456789012")), *STORE)
    [event] = sql("SELECT original FROM events")
    assert [word[:6] for word in json.loads(event["original"])["content"].split()] == ["email@", "staff_"]
    assert not Path("store/mask.key").exists()


@pytest.mark.parametrize(
    ("flags", "settings", "said"),
    [
        (["--mask", "phones"], "", "The kinds are credentials, secrets, cards, emails"),
        (["--mask", "none,cards"], "", "no kind can be named beside it"),
        (["--mask", ""], "", "it must name"),
        (["--mask", "cards"], "mask_key = 'short'", "at least 16 characters"),
        (["--mask", "cards", "--kafka", "127.0.0.1:1"], "", "Set mask_key"),
        ([], "mask_patterns = {mine = '('}", "The pattern mine"),
    ],
)
def test_masking_that_cannot_be_set_up_stops_the_command(flags, settings, said):
    Path("toolwitness.toml").write_text(settings)
    file = write(Path("in.jsonl"), UNANSWERED)
    assert said in run("import", file, *flags, exits=2).output
    assert sorted(path.name for path in Path().iterdir()) == ["in.jsonl", "toolwitness.toml"]


def load(name, *flags, exits=0):
    event = result(conversation=name, content=f"{ADDRESS} EMP-0123456789012", labels={"user": ADDRESS})
    return run("import", write(Path("in.jsonl"), event), *STORE, *flags, exits=exits).output


def in_clear():
    return [each["conversation"] for each in sql("SELECT conversation FROM events WHERE original LIKE '%someone%'")]


def test_a_store_remembers_its_masking_until_a_setting_lowers_it():
    Path("toolwitness.toml").write_text("[mask_patterns]\nstaff = 'EMP-\\d+'\n")
    load("first", "--mask", "emails")
    Path("toolwitness.toml").unlink()
    load("second")
    assert not in_clear()
    assert "EMP-" not in str(sql("SELECT original FROM events") + sql("SELECT * FROM stored_maskings"))
    assert "no longer masks emails, staff" in load("third", "--mask", "none")
    load("fourth")
    assert sorted(in_clear()) == ["fourth", "third"]
    assert "Erased 4 conversations" in run("erase", "--user", ADDRESS, *STORE).output


def test_a_restored_store_neither_takes_events_nor_erases_a_user_without_its_key(monkeypatch):
    load("first", "--mask", "emails")
    run("backup", "all.zip", *STORE)
    Path("store").rename("old")
    run("restore", "all.zip", *STORE)
    for flags in (), ("--mask", "emails"):
        assert "its key is missing" in load("second", *flags, exits=2)
    assert "its key is missing" in run("erase", "--user", ADDRESS, *STORE, exits=2).output
    with monkeypatch.context() as patch:
        patch.setenv("TOOLWITNESS_MASK_KEY", KEY)
        assert "this is another key" in load("second", exits=2)
        assert "this is another key" in run("erase", "--user", ADDRESS, *STORE, exits=2).output
    Path("old/mask.key").rename("store/mask.key")
    load("second")
    assert not in_clear()
    assert "Erased 2 conversations" in run("erase", "--user", ADDRESS, *STORE).output


def test_a_store_that_an_earlier_release_masked_stays_masked():
    load("first", "--mask", "emails")
    with open_store("store", create=False) as store:
        store.database.command("TRUNCATE TABLE stored_maskings")
    assert "noted no kinds" in load("second")
    assert "noted no kinds" not in load("third")
    assert not in_clear()
