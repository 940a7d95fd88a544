from typing import Annotated

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import InjectedToolCallId, tool
from langgraph.types import Command, interrupt

from tests.builders import CUT_ARGUMENTS
from tests.integrations.test_langchain import BUSAN, agent, every_api, ferries, run
from tests.providers import Call, Failure, Provider, Reply
from toolwitness.integrations.langchain import GuardMiddleware, RecordingHandler


@tool
def timetable(lines: int) -> str:
    """Every sailing."""
    return "Busan 08:00\n" * lines


@tool
def book() -> str:
    """Book a seat."""
    return interrupt("Sure?")


@pytest.fixture(params=["alone", "with_handler"])
def config(request, trail):
    callbacks = [RecordingHandler(trail.recorder)] * (request.param == "with_handler")
    return {"callbacks": callbacks, "configurable": {"thread_id": "trip"}}


def guarded(provider, recorder, api="chat"):
    return agent(
        provider, api, [ferries, timetable, book], middleware=[GuardMiddleware(recorder, cap=3000, count_tokens=len)]
    )


def results(graph, config):
    return [message for message in graph.get_state(config).values["messages"] if message.type == "tool"]


@every_api
@pytest.mark.parametrize("way", ["invoke", "astream"])
def test_a_healthy_run_is_unchanged(trail, config, api, way):
    with Provider(*[Reply("Looking.", [BUSAN]), "On time."] * 2) as provider:
        run(guarded(provider, trail.recorder, api), config, way)
        run(agent(provider, api, [ferries, timetable, book]), {"configurable": {"thread_id": "bare"}}, way)
    assert provider.requests[0].body == provider.requests[2].body
    assert [event["content"] for event in trail.events("tool.result")] == ["Busan: on time"]
    assert trail.events("history.repair") == trail.faults() == []


@pytest.mark.parametrize("lines", [[900], [200, 150]])
def test_a_round_is_stored_and_sent_reduced_and_fitted_once(trail, config, lines):
    calls = [Call(f"c{n}", "timetable", {"lines": n}) for n in lines]
    with Provider(Reply(calls=calls), Failure(503), "Some.") as provider:
        graph = guarded(provider, trail.recorder)
        with pytest.raises(Exception, match="503"):
            run(graph, config)
        run(graph, config, "astream")
    stored = [message.content for message in results(graph, config)]
    assert sum(map(len, stored)) <= 3000
    assert [each["content"] for each in provider.requests[-1].body["messages"] if each["role"] == "tool"] == stored
    assert len(trail.events("tool.reduction")) == 1
    assert trail.passes("reduction") == ["reduced"]


@pytest.mark.parametrize("way", ["invoke", "astream"])
def test_a_raising_tool_gets_an_error_result_without_a_recorder(config, way):
    with Provider(Reply(calls=[Call("a", "ferries", {"port": "Atlantis"})]), "No such port.") as provider:
        run(graph := guarded(provider, None), config, way)
    assert [(each.status, each.content) for each in results(graph, config)] == [("error", "LookupError: no such port")]


def test_an_interrupt_passes_through(trail, config):
    with Provider(Reply(calls=[Call("a", "book")]), "Booked.") as provider:
        graph = guarded(provider, trail.recorder)
        assert "__interrupt__" in run(graph, config)
        graph.invoke(Command(resume="yes"), config)
    assert [event["content"] for event in trail.events("tool.result") if "approval" not in event] == ["yes"]


@every_api
@pytest.mark.parametrize(("way", "cut"), [("stream", True), ("astream", False)])
def test_broken_streamed_arguments_are_never_run(trail, config, api, way, cut):
    with Provider(Reply(calls=[Call("a", "ferries", CUT_ARGUMENTS)], cut=cut), "Sorry.") as provider:
        run(graph := guarded(provider, trail.recorder, api), config, way)
    assert [each.status for each in results(graph, config)] == ["error"]
    assert [request.status for request in provider.requests] == [200, 200]
    assert trail.faults() == ["invalid_arguments"]
    assert trail.passes("repair") == ["original_preserved"]


def test_a_history_is_repaired_once_before_it_is_sent(trail, config):
    unanswered = AIMessage("", tool_calls=[{"id": "a", "name": "ferries", "args": {}}])
    with Provider("Unknown.", "Still.") as provider:
        graph = guarded(provider, trail.recorder)
        graph.invoke({"messages": [HumanMessage("Late?"), unanswered, HumanMessage("Well?")]}, config)
        run(graph, config)
    assert provider.refusals == []
    assert len(trail.events("history.repair")) == 1
    assert trail.passes("repair") == ["original_preserved"]


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_broken_arguments_of_an_unstreamed_reply_are_never_run(trail, config, api):
    with Provider(Reply(calls=[Call("a", "ferries", CUT_ARGUMENTS)]), "Sorry.") as provider:
        run(graph := guarded(provider, trail.recorder, api), config)
    assert [each.status for each in results(graph, config)] == ["error"]
    assert trail.faults() == ["invalid_arguments"]


@tool
def stored_timetable(tool_call_id: Annotated[str, InjectedToolCallId]) -> Command:
    """Every sailing, as a change of state."""
    return Command(update={"messages": [ToolMessage("Busan 08:00\n" * 900, tool_call_id=tool_call_id)]})


def test_the_result_in_a_command_is_spilled_and_reduced(trail, config, tmp_path):
    guard = GuardMiddleware(trail.recorder, cap=3000, count_tokens=len, spill=tmp_path / "spill", can_read_files=True)
    with Provider(Reply(calls=[Call("a", "stored_timetable")]), "Some.") as provider:
        run(graph := agent(provider, "chat", [stored_timetable], middleware=[guard]), config)
    [result], [spilled] = results(graph, config), (tmp_path / "spill").glob("result-*")
    assert len(result.content) <= 3000
    assert spilled.name in result.content
    assert spilled.read_text() == "Busan 08:00\n" * 900
    assert trail.passes("reduction") == ["reduced"]


def test_a_failing_counter_costs_no_data_and_is_reported(trail, config, caplog):
    guard = GuardMiddleware(trail.recorder, cap=3000, count_tokens=lambda text: 1 // 0)
    with Provider(Reply(calls=[Call("a", "timetable", {"lines": 900})]), "All.") as provider:
        run(graph := agent(provider, "chat", [timetable], middleware=[guard]), config)
    assert [each.content for each in results(graph, config)] == ["Busan 08:00\n" * 900]
    assert trail.faults() == ["token_count_unavailable"]
    assert "passed whole" in caplog.text
    caplog.clear()
