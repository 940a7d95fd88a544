import json

import pytest

from toolwitness.errors import UserError
from toolwitness.gateway.environments import launch_for

GATEWAY, LOCAL = "http://127.0.0.1:9", "http://127.0.0.1:11434"


def reached(launch, url, rest):
    name, _, path = url.removeprefix(f"{GATEWAY}/").partition("/")
    return launch.upstreams[name].url_of(f"/{path}".rstrip("/") + rest)


@pytest.mark.parametrize(
    ("variable", "given", "rest", "due"),
    [
        ("OPENAI_BASE_URL", None, "/responses", "https://api.openai.com/v1/responses"),
        ("OPENAI_BASE_URL", f"{LOCAL}/v1/", "/responses", f"{LOCAL}/v1/responses"),
        ("ANTHROPIC_BASE_URL", " ", "/v1/messages", "https://api.anthropic.com/v1/messages"),
        ("ANTHROPIC_BASE_URL", None, "/messages", "https://api.anthropic.com/v1/messages"),
        ("GOOGLE_GEMINI_BASE_URL", LOCAL, "/v1beta/models", f"{LOCAL}/v1beta/models"),
    ],
)
def test_a_request_ends_where_it_would_have_without_us(variable, given, rest, due):
    launch = launch_for(["agent"], {variable: given} if given else {}, GATEWAY)
    assert reached(launch, launch.environment[variable], rest) == due


def test_a_makers_rules_hold_behind_a_given_address_only_for_its_own_models():
    [upstream] = (
        e for e in launch_for(["a"], {"OPENAI_BASE_URL": LOCAL}, GATEWAY).upstreams.values() if e.url == LOCAL
    )
    assert [upstream.provider_of(model) for model in ("gpt-4.1", "llama3")] == ["openai", None]


def test_the_gateway_is_not_reached_through_a_proxy():
    launch = launch_for(["agent"], {"HTTP_PROXY": LOCAL, "NO_PROXY": "inside"}, GATEWAY)
    assert launch.environment["no_proxy"] == launch.environment["NO_PROXY"] == "inside,127.0.0.1"


def test_codex_and_claude_code_are_told_by_a_flag_what_their_files_would_overrule(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in {
        ".codex/config.toml": f'\ufeffmodel_provider = "own"\r\n[model_providers.own]\r\nbase_url = "{LOCAL}/v1"\r\n',
        ".claude/settings.json": json.dumps({"env": {"ANTHROPIC_BASE_URL": LOCAL}}),
    }.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text, "utf-8")
    codex, claude = (
        launch_for([f"/bin/{name}", "hi"], {"HOME": str(tmp_path)}, GATEWAY) for name in ("codex", "claude")
    )
    assert codex.command[1:] == ["-c", f'model_providers.own.base_url="{GATEWAY}/codex"', "hi"]
    assert codex.upstreams["codex"].url == f"{LOCAL}/v1"
    assert reached(claude, json.loads(claude.command[2])["env"]["ANTHROPIC_BASE_URL"], "/v1") == f"{LOCAL}/v1"


def test_an_address_that_cannot_be_an_upstream_is_refused_by_name():
    with pytest.raises(UserError, match="OPENAI_BASE_URL"):
        launch_for(["agent"], {"OPENAI_BASE_URL": "localhost:4000"}, GATEWAY)
