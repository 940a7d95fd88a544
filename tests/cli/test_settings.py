from pathlib import Path

import pytest

from tests.cli.invoke import run
from toolwitness.errors import UserError
from toolwitness.findings.policy import Policy
from toolwitness.settings.sources import load_settings

FILE = Path("toolwitness.toml")


def test_without_settings_the_policy_is_the_default_one():
    assert load_settings().policy.id == Policy().id


def test_flags_win_over_variables_and_variables_over_the_file(monkeypatch):
    FILE.write_bytes(b'\xef\xbb\xbfcap = 1\r\nstore = "file"\r\ncall_timeout = 5\r\n[agent_caps]\r\nScout = 7\r\n')
    monkeypatch.setenv("TOOLWITNESS_CAP", "2")
    monkeypatch.setenv("TOOLWITNESS_STORE", "variable")
    settings = load_settings(store="flag", cap=None)
    assert (settings.store, settings.policy.id) == ("flag", Policy(2, {"Scout": 7}, 5.0).id)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("call-timeout = 5", "no setting call-timeout. Did you mean call_timeout"),
        ("colour = 1", "The settings are cap, agent_caps"),
        ("cap = 0", "toolwitness.toml: cap is not valid"),
        ("cap = true", "toolwitness.toml: cap is not valid"),
        ("call_timeout = nan", "call_timeout is not valid"),
        ("agent_caps = {scout = 'many'}", "agent_caps.scout is not valid"),
        ("cap = ", "cannot be read as TOML"),
    ],
)
def test_a_fault_in_the_file_is_named(text, message):
    FILE.write_text(text)
    with pytest.raises(UserError, match=message):
        load_settings()


@pytest.mark.parametrize("variable", ["TOOLWITNESS_CAP", "TOOLWITNESS_AGENT_CAPS"])
def test_a_bad_variable_is_named(monkeypatch, variable):
    monkeypatch.setenv(variable, "many")
    with pytest.raises(UserError, match=variable):
        load_settings()


def test_a_bad_flag_is_named():
    assert "--cap" in run("check", "-", "--cap", 0, exits=2).stderr


def test_only_a_variable_that_looks_misspelt_draws_a_warning(monkeypatch, capsys):
    for variable in ["TOOLWITNESS_TOKENISER", "TOOLWITNESS_STORE_PASSWORD", "TOOLWITNESS_SERVICE_HOST"]:
        monkeypatch.setenv(variable, "x")
    load_settings()
    [warning] = capsys.readouterr().err.splitlines()
    assert warning.endswith("Did you mean TOOLWITNESS_TOKENIZER?")


def test_kafka_options_are_merged_key_by_key(monkeypatch):
    FILE.write_text('kafka = "b:1"\n[kafka_options]\nsasl.username = "me"\n"linger.ms" = 5\nlog.queue = false\nx = "1"')
    monkeypatch.setenv("TOOLWITNESS_KAFKA_OPTIONS", '{"sasl.password": "S3cret", "x": "2"}')
    monkeypatch.setenv("TOOLWITNESS_TOPIC", "events")
    kafka = load_settings(group="mine", kafka_options={"x": "3"}).broker
    assert (kafka.servers, kafka.topic, kafka.group) == ("b:1", "events", "mine")
    assert kafka.options == {
        "sasl.username": "me",
        "sasl.password": "S3cret",
        "linger.ms": "5",
        "log.queue": "false",
        "x": "3",
    }


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("TOOLWITNESS_KAFKA_OPTIONS", "sasl.password=s3cret"),
        ("TOOLWITNESS_KAFKA_OPTIONS", '{"sasl.password": ["s3cret"]}'),
        ("TOOLWITNESS_INGEST_TOKEN", "s3cret and more"),
        ("TOOLWITNESS_TELEMETRY_ENDPOINT", "http://me:s3cret@127.0.0.1"),
    ],
)
def test_a_bad_secret_is_named_but_not_shown(monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    with pytest.raises(UserError, match=variable) as failure:
        load_settings()
    assert "s3cret" not in str(failure.value)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("worker", "Name a broker"),
        ("serve --topic t", "--topic needs a broker"),
        ("worker --otlp-topic t", "--otlp-topic needs a broker"),
        ("serve --kafka b:1 --group g", "No such option"),
        ("import - --kafka b:1 --findings-topic t", "No such option"),
        ("serve --call-timeout nan", "--call-timeout"),
        ("init --partitions 3", "need --kafka"),
        ("init --kafka b:1 --kafka-option sasl.password s3cret", "KEY=VALUE"),
        ("init --kafka b:1 --kafka-option acks=0", "acks cannot be changed"),
        ("import - --kafka b:1 --store s", "cannot be combined"),
        ("import - --kafka b:1 --cap 5", "give --cap to them"),
    ],
)
def test_flags_that_would_not_do_what_they_say_are_refused(command, message):
    complaint = run(*command.split(), exits=2).stderr
    assert message in complaint
    assert "s3cret" not in complaint


def test_a_collectors_topics_come_from_the_flag_the_variable_or_the_file(monkeypatch):
    FILE.write_text('kafka = "127.0.0.1:9"\notlp_topics = ["file"]\n')
    assert load_settings().broker.otlp_topics == ("file",)
    monkeypatch.setenv("TOOLWITNESS_OTLP_TOPICS", '["spans", "logs"]')
    assert load_settings().broker.otlp_topics == ("spans", "logs")
    assert "own topic" in run("worker", "--otlp-topic", "toolwitness.events", exits=2).stderr


PROJECTS = """
cap = 7
retention_days = 9
ingest_token = "one"
alert_webhook = "https://hooks.example.com/a"
kafka = "127.0.0.1:9"

[projects.payments]
cap = 8
members = { on-call = " Viewer" }
"""


def test_a_project_inherits_the_policy_but_no_way_in_or_out(monkeypatch):
    Path("toolwitness.toml").write_text(PROJECTS)
    own = load_settings(project="payments", store="http://reader@127.0.0.1:9")
    assert (own.policy.cap, own.retention_days, own.members) == (8, 9, {"on-call": "viewer"})
    assert (own.ingest_token, own.alert_webhook, own.projects) == (None, None, {})
    assert (own.store, own.broker.topic) == (
        "http://reader@127.0.0.1:9/toolwitness_payments",
        "toolwitness.events.payments",
    )
    monkeypatch.setenv("TOOLWITNESS_PROJECTS", '{"payments": {"ingest_token": "two"}}')
    own = load_settings(project="payments", cap="6")
    assert (own.policy.cap, own.ingest_token, own.members) == (6, "two", {"on-call": "viewer"})


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ('ingest_token = "one"', "same ingest token"),
        ("[projects.HR]", "projects.HR is not valid"),
        ("[projects.default]", "top of the file"),
        ('store = "elsewhere"', "projects.payments.store is not valid"),
        ('[projects.hr]\nmembers = { a = "boss" }', "'viewer', 'reviewer' or 'admin'"),
        ('[oidc]\nissuer = "http://login.example.com"', "with https://"),
        ("", "no project 'paymnets'. They have default, payments"),
    ],
)
def test_wrong_projects_are_refused_with_the_cause(more, message):
    Path("toolwitness.toml").write_text(PROJECTS + more)
    with pytest.raises(UserError, match=message):
        load_settings(project="paymnets")
