import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.cli.invoke import call, result, run, run_json, write

SECRET = "sk-never-shown"
CONFIG = f"""\
shared: &shared
  api_key: {SECRET}
  model: azure/large
model_list:
  - model_name: large
    litellm_params: {{<<: *shared}}
  - model_name: small
    litellm_params: {{<<: *shared, model: azure/small}}
    model_info: {{access_groups: [cheap]}}
router_settings:
  model_group_alias: {{quick: {{model: small, hidden: true}}}}
  context_window_fallbacks: []
  fallbacks:
    - large: [quick, spare]
      second: [unread]
    - large: [shadowed]
litellm_settings:
  fallbacks: [{{large: [overridden]}}]
  context_window_fallbacks: [{{small: [large]}}]
  content_policy_fallbacks: [{{large: [spare, lenient]}}]
  default_fallbacks: [small]
general_settings:
  master_key: {SECRET}
"""
VERDICTS = {
    ("large", "quick"): "passed",
    ("large", "spare"): "blocked",
    ("large", "lenient"): "passed",
    ("small", "large"): "blocked",
    ("*", "small"): "passed",
}
KEY = ("--allowed-models", "cheap, other", "--allowed-models", "len*")


def saved(text, name="litellm.yaml"):
    Path(name).write_bytes(text.encode())
    return name


def verdicts(output):
    findings = [json.loads(line) for line in output.splitlines()]
    return {(each["evidence"]["source_model"], each["evidence"]["target_model"]): each["verdict"] for each in findings}


@pytest.mark.parametrize(
    "text",
    [
        CONFIG,
        "\ufeff# proxy\r\n\r\n" + CONFIG.replace("\n", "\r\n"),
        json.dumps(yaml.safe_load(CONFIG) | {"remark": "🚢"}, indent="\t"),
    ],
    ids=["yaml", "windows", "json"],
)
def test_each_fallback_in_effect_is_judged_from_a_file_or_standard_input(text):
    assert verdicts(run("check", saved(text, "proxy"), *KEY, "--json", exits=1).stdout) == VERDICTS
    assert verdicts(run("check", "-", *KEY, "--json", input=text.encode(), exits=1).stdout) == VERDICTS


def test_what_litellm_ignores_is_named_by_line():
    notes = run("check", saved(CONFIG), *KEY, exits=1).stderr.splitlines()
    assert sorted(note.partition(": not checked")[0] for note in notes) == [f"litellm.yaml:{n}" for n in (15, 16, 18)]


def test_without_the_keys_list_every_fallback_is_unobservable():
    done = run("check", saved(CONFIG), "--json", exits=3)
    assert verdicts(done.stdout) == dict.fromkeys(VERDICTS, "unobservable")
    assert "--allowed-models" in done.stderr


def test_an_import_keeps_no_secret_and_can_be_repeated():
    run("import", saved(CONFIG), *KEY)
    assert "Stored 0 new events" in run("import", "litellm.yaml", *KEY).stdout
    stored = run("sql", "SELECT * FROM events").stdout
    assert "lenient" in stored
    assert SECRET not in stored
    assert verdicts(run("findings", "--json").stdout) == VERDICTS
    assert "large to quick or spare" in run("show", run_json("findings")[0]["conversation"]).stdout


@pytest.mark.parametrize("text", ["model_list: []", "router_settings: {max_fallbacks: 0, fallbacks: [{a: [b]}]}"])
def test_a_config_with_no_fallbacks_says_so(text):
    assert "no fallbacks" in run("check", saved(text), *KEY).stderr


def test_included_files_are_read():
    saved(CONFIG, "models.yaml")
    assert verdicts(run("check", saved("include: [models.yaml]"), *KEY, "--json", exits=1).stdout) == VERDICTS


MERGE_BOMB = "m0: &m0 {a: b}\n" + "".join(f"m{n + 1}: &m{n + 1} {{<<: [*m{n}, *m{n}]}}\n" for n in range(60))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"model_list:\n  - a: {SECRET}\n b: c", ":3: not valid YAML"),
        (f"general_settings:\n  master_key: *{SECRET}", ":2: not valid YAML"),
        (f"router_settings:\n  fallbacks:\n    - a: {SECRET}", ":3: a model's fallbacks must be a list"),
        (f"model_list:\n  - api_key: {SECRET}", ":2: `model_name` must be a name"),
        ("include: [absent.yaml]", ":1: the included file was not found"),
        ("services: {}", "not a LiteLLM proxy config"),
        ("", "not a LiteLLM proxy config"),
        ("model_list: " + "[" * 300, "limit of 200 levels"),
        (MERGE_BOMB + "router_settings: *m60", "limit of 200,000 entries"),
        ("router_settings: &loop {<<: *loop}", "limit of 200,000 entries"),
        ("#" * 5 * 2**20, "limit of 4 MiB"),
    ],
    ids=range(11),
)
def test_a_bad_config_is_refused_with_its_cause_and_without_its_text(text, message):
    output = run("check", saved(text), exits=2).output
    assert message in output
    assert SECRET not in output


def test_events_that_mention_a_config_are_events_and_do_not_load_yaml():
    path = write(Path("events.jsonl"), call(), result(content={"model_list": []}))
    assert "had no effect" in run("check", path, *KEY).stderr
    loaded = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "toolwitness", "check", path], capture_output=True
    )
    assert loaded.returncode == 0
    assert b" yaml" not in loaded.stderr
