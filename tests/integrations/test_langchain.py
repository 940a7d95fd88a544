import asyncio
import threading

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, ModelFallbackMiddleware, ToolRetryMiddleware
from langchain.agents.structured_output import ToolStrategy
from langchain_anthropic import ChatAnthropic
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, Send, interrupt
from pydantic import BaseModel

from tests.builders import CUT_ARGUMENTS, only
from tests.providers import Call, Failure, Provider, Reply
from toolwitness.integrations.langchain import RecordingHandler, calls

KEY = "sk-made-up-0123456789"
ASK = {"messages": "Is the ferry on time?"}
BUSAN = Call("a", "ferries", {"port": "Busan"})
pytestmark = pytest.mark.filterwarnings("ignore:.*stream_events.*is deprecated")
every_api = pytest.mark.parametrize("api", ["chat", "responses", "messages"])


@tool
def ferries(port: str) -> str:
    """Sailings from a port."""
    if port == "Atlantis":
        raise LookupError("no such port")
    return f"{port}: on time"


def model(provider, api="chat"):
    if api == "messages":
        return ChatAnthropic(model="claude-x", base_url=provider.url, api_key=KEY, max_retries=0)
    url = provider.url + "/v1"
    return ChatOpenAI(model="gpt-5", base_url=url, api_key=KEY, max_retries=0, use_responses_api=api == "responses")


def agent(provider, api="chat", tools=(ferries,), **options):
    return create_agent(model(provider, api), tools, name="planner", checkpointer=InMemorySaver(), **options)


@pytest.fixture
def config(trail):
    handler = RecordingHandler(trail.recorder)
    yield {"callbacks": [handler], "configurable": {"thread_id": "trip"}}
    assert handler._runs == {}


def run(graph, config, way="invoke"):
    async def astream():
        return [each async for each in graph.astream(ASK, config, stream_mode="messages")]

    if way == "invoke":
        return graph.invoke(ASK, config)
    if way == "events":
        return list(graph.stream_events(ASK, config, version="v3"))
    return asyncio.run(astream()) if way == "astream" else list(graph.stream(ASK, config, stream_mode="messages"))


@every_api
@pytest.mark.parametrize("way", ["invoke", "stream", "astream", "events"])
def test_a_healthy_run_passes_every_check(trail, config, api, way):
    with Provider(Reply("Looking.", [BUSAN, Call("b", "ferries", {"port": "Jeju"})]), "On time.") as provider:
        run(agent(provider, api), config, way)
    assert trail.faults() == []
    assert trail.passes("pairing") == ["paired"] * 2
    assert trail.passes("response") == ["completed"] * 2
    assert {(event["conversation"], event["agent"]) for event in trail.events()} == {("trip", "planner")}
    rounds = {event["round"] for event in trail.events("tool.call") + trail.events("tool.result")}
    assert rounds == {trail.events("model.call")[0]["round"]}


@pytest.mark.parametrize("api", ["chat", "responses"])
@pytest.mark.parametrize("restarts", [False, True])
def test_a_malformed_call_is_blocked_and_its_repair_recorded_once(trail, config, api, restarts):
    with Provider(Reply(calls=[Call("a", "ferries", "{port: Busan}")]), "Sorry.", "Yes.") as provider:
        graph = agent(provider, api)
        for _ in range(3):  # each turn may be served by another process
            run(graph, config | {"callbacks": [RecordingHandler(trail.recorder)]} if restarts else config)
    assert trail.faults() == ["invalid_arguments"]
    assert trail.passes("pairing") == ["paired_by_repair"]
    assert trail.passes("repair") == ["original_preserved"]


@every_api
def test_a_raising_tool_is_the_cause_of_the_next_turns_refusal(trail, config, api):
    with Provider(Reply(calls=[Call("a", "ferries", {"port": "Atlantis"})])) as provider:
        graph = agent(provider, api)
        for message in ("no such port", "400"):
            with pytest.raises(Exception, match=message):
                run(graph, config)
    assert trail.faults() == ["missing_result", "refused_pairing", "run_failed"]  # the refusal explains the second
    assert only(trail.findings(), "pairing").evidence["cause"] == "tool_failed"


@every_api
@pytest.mark.parametrize("way", ["stream", "astream"])
def test_cut_off_arguments_that_langchain_completes_and_runs_are_caught(trail, config, api, way):
    with Provider(Reply(calls=[Call("a", "ferries", CUT_ARGUMENTS)], cut=True), "On time.") as provider:
        run(agent(provider, api), config, way)
    assert trail.events("tool.result")[0]["content"] == "Bus: on time"
    assert trail.faults() == ["arguments_invented", "invalid_call_executed"]


@pytest.mark.parametrize(("api", "way"), [("chat", "invoke"), ("chat", "events"), ("messages", "events")])
def test_cut_off_arguments_that_langchain_does_not_run_are_only_invalid(trail, config, api, way):
    with Provider(Reply(calls=[Call("a", "ferries", CUT_ARGUMENTS)], cut=True), "On time.") as provider:
        run(agent(provider, api), config, way)
    assert only(trail.findings(), "arguments").reason == "invalid_arguments"


@every_api
@pytest.mark.parametrize("breaks", ["connection", "error", "silently"])
def test_a_broken_stream_is_blocked_and_a_fallback_follows_from_it(trail, config, api, breaks):
    with Provider(Reply("On time.", breaks=breaks), "On time.") as provider:
        run(agent(provider, api, middleware=[ModelFallbackMiddleware(model(provider))]), config, "stream")
    assert trail.faults() == ["stream_interrupted"]
    assert trail.passes("recovery") == ["restarted_whole"] * (len(provider.requests) - 1)
    assert breaks == "silently" or len(provider.requests) == 2


def test_a_fallback_that_repeats_a_refused_request_is_blocked(trail, config):
    with Provider(Failure(400, f"Bad key {KEY}"), "On time.") as provider:
        model(provider).with_fallbacks([model(provider)]).invoke("Well?", config)
    assert trail.faults() == ["refusal_retried", "refused_other"]
    assert KEY not in trail.text
    assert {event["conversation"] for event in trail.events()} == {"trip"}


def test_leaving_a_stream_is_no_failure(trail, config):
    gate = threading.Event()
    with Provider(Reply("On time.", gate=gate)) as provider:
        stream = model(provider).stream("Well?", config)
        next(stream)
        stream.close()
        gate.set()
    assert [event["labels"] for event in trail.events()] == [{"abandoned": True}]
    assert trail.faults() == []


def test_a_sub_agent_that_reuses_a_call_id_has_its_own_thread(trail, config):
    with Provider(Reply(calls=[Call("a", "delegate")]), Reply(calls=[BUSAN]), "On time.", "It is.") as provider:

        @tool
        def delegate() -> str:
            """Ask the clerk."""
            return create_agent(model(provider), [ferries], name="clerk").invoke(ASK)["messages"][-1].content

        run(agent(provider, tools=[delegate]), config)
    assert trail.faults() == []
    threads = [(event["agent"], event.get("thread")) for event in trail.events("tool.call")]
    assert threads == [("planner", None), ("clerk", "delegate:a")]


def test_parallel_subgraphs_are_kept_apart(trail, config):
    def reply(body):
        return "On time." if body["messages"][-1]["role"] == "tool" else Reply(calls=[BUSAN])

    with Provider(*[reply] * 4) as provider:
        graph = StateGraph(MessagesState).add_node("clerk", create_agent(model(provider), [ferries]))
        run(graph.add_conditional_edges(START, lambda _: [Send("clerk", ASK)] * 2).compile(), config)
    assert trail.faults() == []
    assert sorted(event["thread"] for event in trail.events("tool.result")) == ["clerk:0", "clerk:1"]


def test_an_interrupted_tool_has_one_result_once_resumed(trail, config):
    @tool
    def book() -> str:
        """Book a seat."""
        return interrupt("Sure?")

    with Provider(Reply(calls=[Call("a", "book")]), "Booked.") as provider:
        graph = agent(provider, tools=[book])
        run(graph, config)
        assert trail.faults() == ["awaiting_approval"]
        graph.invoke(Command(resume="yes"), config)
    assert [event.get("content") for event in trail.events("tool.result")] == [None, "yes"]
    assert trail.faults() == []


@pytest.mark.parametrize("restarted", [False, True])
@pytest.mark.parametrize("decision", [{"type": "approve"}, {"type": "reject"}, {"type": "reject", "message": "No."}])
def test_a_call_awaits_approval_until_a_person_decides(trail, config, decision, restarted):
    with Provider(Reply(calls=[BUSAN]), "Done.", "Bye.") as provider:
        graph = agent(provider, middleware=[HumanInTheLoopMiddleware({"ferries": True})])
        run(graph, config)
        assert trail.faults() == ["awaiting_approval"]
        for turn in (Command(resume={"decisions": [decision]}), ASK):
            graph.invoke(turn, config | {"callbacks": [RecordingHandler(trail.recorder)]} if restarted else config)
    denied = decision["type"] == "reject"
    assert [event.get("approval") for event in trail.events("tool.result")] == ["pending", "denied" if denied else None]
    assert (trail.faults(), trail.passes("execution")) == ([], ["call_denied"] * denied)


@pytest.mark.parametrize("way", ["invoke", "stream", "astream", "events"])
def test_a_run_that_a_tool_ends_is_reported_once_with_that_call(trail, config, way):
    reply, recorder = Reply(calls=[Call("b", "ferries", {"port": "Atlantis"})]), trail.recorder
    with Provider(reply) as provider, pytest.raises(LookupError), recorder.conversation("trip"), recorder.run():
        run(agent(provider), config, way)
    (event,) = trail.events("run.failure")
    assert (event["error"], event["call_id"]) == ("LookupError: no such port", "b")
    assert (event["conversation"], event["agent"], trail.faults()) == ("trip", "planner", ["run_failed"])


def test_a_run_that_fails_outside_any_call_is_reported_in_its_conversation(trail, config):
    def plan(state):
        raise ValueError(f"bad key {KEY}")

    with pytest.raises(ValueError, match="bad key"):
        run(StateGraph(MessagesState).add_node(plan).add_edge(START, "plan").compile(), config)
    (event,) = trail.events()
    assert (event["conversation"], event["error"]) == ("trip", "ValueError: bad key [redacted]")


@pytest.mark.parametrize("stop", [KeyboardInterrupt, asyncio.CancelledError, GeneratorExit])
def test_a_cancelled_run_has_not_failed(trail, config, stop):
    def plan(_):
        raise stop

    with pytest.raises(stop):
        RunnableLambda(plan).invoke(ASK, config)
    assert trail.events() == []


@pytest.mark.parametrize("way", ["invoke", "stream", "astream"])
def test_a_chain_that_its_fallback_saves_has_not_failed(trail, config, way):
    chain = RunnableLambda(lambda _, **options: 1 // 0).with_fallbacks([RunnableLambda(lambda _, **options: "ok")])
    run(chain, config, way)
    assert trail.events() == []


def test_a_retried_tool_is_no_duplicate_result(trail, config):
    outcomes = ["on time"]

    @tool
    def flaky() -> str:
        """Fails at first."""
        outcomes.append("again")
        return outcomes[2]

    with Provider(Reply(calls=[Call("a", "flaky")]), "On time.") as provider:
        run(agent(provider, tools=[flaky], middleware=[ToolRetryMiddleware(initial_delay=0, jitter=False)]), config)
    assert [event["is_error"] for event in trail.events("tool.result")] == [True, False]
    assert trail.faults() == []


def test_calls_that_the_framework_answers_itself_are_paired(trail, config):
    class Verdict(BaseModel):
        late: bool

    replies = Reply(calls=[Call("a", "trains")]), Reply(calls=[Call("b", "Verdict", {"late": False})])
    with Provider(*replies) as provider:
        run(agent(provider, response_format=ToolStrategy(Verdict)), config)
    assert [event["is_error"] for event in trail.events("tool.result")] == [True, False]
    assert trail.faults() == ["unknown_tool"]


def test_a_node_that_passes_a_tool_only_its_arguments_answers_the_models_call(trail, config):
    with Provider(Reply(calls=[BUSAN])) as provider:
        (model(provider) | (lambda reply: ferries.invoke(reply.tool_calls[0]["args"]))).invoke("Well?", config)
    assert trail.passes("pairing") == ["paired"]
    assert trail.faults() == []


def test_without_a_thread_id_each_run_is_a_conversation_unless_the_recorder_names_one(trail, config):
    del config["configurable"]
    with Provider("One.", "Two.", "Three.") as provider:
        model(provider).batch(["Well?", "Well?"], config)
        with trail.recorder.conversation("trip"):
            model(provider).invoke("Well?", config)
    first, second, third = (event["conversation"] for event in trail.events())
    assert first != second
    assert third == "trip"


def test_only_the_latest_calls_are_remembered(trail, config, monkeypatch):
    monkeypatch.setattr(calls, "REMEMBERED_CALLS", 3)
    for _ in range(9):
        ferries.invoke({"port": "Busan"}, config)
    assert len(config["callbacks"][0]._calls._known) == 3
    assert trail.passes("pairing") == ["paired"] * 9
