"""The providers' own SDKs, which are told of the gateway only by `toolwitness run`."""

import pytest

from tests.clients.programs import sdk_agent
from tests.providers import Call, Provider, Reply

pytestmark = [
    pytest.mark.slow,
    pytest.mark.parametrize(
        ("language", "api"),
        [
            (language, api)
            for language in ("python", "node", "go")
            for api in ("anthropic", "chat", "responses", "gemini")
            if (language, api) != ("go", "responses")
        ],
    ),
]
SCRIPT = [*(Reply(calls=[Call(f"call_{port}", "ferries", {"port": port})]) for port in ("Busan", "Jeju")), "At nine."]


def test_a_sound_run_passes_as_one_conversation(run, language, api):
    with Provider(*SCRIPT) as provider:
        ended = run(provider, [*sdk_agent(language, api), "keep"])
    assert (ended.status, ended.blocked, ended.unobservable) == (0, [], []), ended.output
    assert ended.passed.count("paired") == 2
    assert len(ended.conversations) == 1


def test_a_lost_result_is_found(run, language, api):
    with Provider(*SCRIPT) as provider:
        ended = run(provider, [*sdk_agent(language, api), "lose"])
    assert (ended.blocked, ended.unobservable) == (["missing_result", "refused_pairing"], []), ended.output
    assert "The command exited with status 1" in ended.output


def test_a_stuck_conversation_goes_on_when_it_is_mended(run, language, api):
    with Provider(*SCRIPT) as provider:
        ended = run(provider, [*sdk_agent(language, api), "lose"], "--mend")
    assert "At nine." in ended.output
    assert len(provider.refusals) == 1
    assert (ended.blocked, ended.unobservable) == (["missing_result", "refused_pairing"], []), ended.output
    assert len(ended.conversations) == 1
