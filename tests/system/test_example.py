"""The example agent meets each failure without the guards and with them. Its events go into one store."""

import json
from collections import defaultdict
from contextlib import chdir
from types import SimpleNamespace

import pytest
from openai import APIError, DefaultHttpxClient, OpenAI

from examples.guarded_agent import WITHHELD, Agent
from tests.cli.invoke import run
from tests.providers import Call, Failure, Provider, Reply
from toolwitness import Recorder

pytestmark = pytest.mark.system
DONE = "On time."
ASKED = {"id": "old", "type": "function", "function": {"name": "search", "arguments": '{"query": "' + "x" * 900 + '"}'}}
PAIR = [{"role": "assistant", "tool_calls": [ASKED]}, {"role": "tool", "tool_call_id": "old", "content": "Late."}]
SOILED = [{"role": "assistant", "content": [{"type": "text", "text": "Hi."}, {"type": "text_delta", "text": "Hi."}]}]
HELLO = [{"role": "user", "content": "Hello."}]


def searches(*queries):
    return Reply(calls=[Call(f"c{n}", "search", {"query": query}) for n, query in enumerate(queries)])


def look_up(citation):
    if citation == "offline":
        raise ConnectionError("the library is down")


def by_key(body):
    return DONE if body["model"] == "gpt-5" else Failure(401, f"key not allowed to access model {body['model']}")


# The provider's replies, the agent's settings, its outcome without the guards, and a finding without and with them.
CASES = {
    "huge": ([searches("90000"), DONE], {}, 400, "single_result_overflow", "reduced"),
    "round": ([searches("40000", "35000"), DONE], {}, 400, "round_total_overflow", "reduced"),
    "raises": ([searches("many"), DONE], {}, 400, "missing_result", "paired"),
    "arguments": (
        [Reply(calls=[Call("a", "search", '{"query": "1')]), DONE],
        {},
        400,
        "invalid_arguments",
        "original_preserved",
    ),
    "artifact": ([DONE], {"history": HELLO + SOILED}, 400, "streaming_artifact", "original_preserved"),
    "trim": ([DONE], {"history": HELLO + PAIR, "budget": 500}, 400, "orphan_result", "original_preserved"),
    "refusal": ([Failure(400, "Bad request.")] * 3, {}, 400, "refused_other", "refused_other"),
    "splice": ([Reply(DONE, breaks="error"), DONE], {}, "On t" + DONE, "stream_interrupted", "stream_interrupted"),
    "invented": (["See [[nothing]]."], {}, "See [[nothing]].", "published_unverified", "citation_not_found"),
    "unreachable": (["See [[offline]]."], {}, "See [[offline]].", "published_unverified", "source_unreachable"),
    "fallback": (
        [Failure(503), by_key, by_key],
        {"models": ["gpt-5", "spare"]},
        401,
        "fallback_not_allowed",
        "fallback_not_allowed",
    ),
}


def attempt(recorder, name, guarded):
    replies, settings = CASES[name][:2]
    with Provider(*replies, max_prompt_tokens=15_000) as provider, recorder.conversation(f"{name}-{guarded}"):
        http = DefaultHttpxClient(trust_env=False)
        with OpenAI(base_url=provider.url + "/v1", api_key="test", max_retries=0, http_client=http) as client:
            agent = Agent(client, recorder, {"search": lambda query: "x" * int(query)}, look_up, guarded, **settings)
            agent.history = list(agent.history)
            try:
                outcome = agent.answer("Is the ferry on time?")
            except APIError as error:
                outcome = error.status_code
    return SimpleNamespace(outcome=outcome, requests=len(provider.requests))


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("example")):
        with Recorder("events.jsonl", spool="spool") as recorder:
            runs = {(name, guarded): attempt(recorder, name, guarded) for name in CASES for guarded in (False, True)}
        run("import", "events.jsonl")
        reasons = defaultdict(set)
        for finding in map(
            json.loads,
            run("sql", "SELECT conversation, reason FROM findings", "--format", "JSONEachRow").stdout.splitlines(),
        ):
            reasons[finding["conversation"]].add(finding["reason"])
    return SimpleNamespace(runs=runs, reasons=reasons)


@pytest.mark.parametrize("name", CASES)
def test_without_the_guards_it_fails(story, name):
    assert story.runs[name, False].outcome == CASES[name][2]
    assert CASES[name][3] in story.reasons[f"{name}-False"]


@pytest.mark.parametrize("name", CASES)
def test_with_the_guards_it_finishes(story, name):
    assert story.runs[name, True].outcome == {"refusal": 400, "invented": WITHHELD, "unreachable": WITHHELD}.get(
        name, DONE
    )
    assert CASES[name][4] in story.reasons[f"{name}-True"]
    assert not story.reasons[f"{name}-True"] & {"refused_pairing", "context_overflow", "published_unverified"}


def test_only_the_unguarded_agent_sends_a_refused_request_again(story):
    assert [story.runs["refusal", guarded].requests for guarded in (False, True)] == [3, 1]
