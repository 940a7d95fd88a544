import asyncio

import pytest

from tests.guards.trail import Trail
from toolwitness.guards import arun_tool, fit_round, run_tool

either_way = pytest.mark.parametrize("run", [run_tool, lambda *a, **k: asyncio.run(arun_tool(*a, **k))])


@either_way
@pytest.mark.parametrize("arguments", ['{"a": ', "[1]", '"x"', [1], '{"a": "__REDACTED__'])
def test_broken_arguments_are_never_run(run, arguments):
    assert run(pytest.fail, arguments, call_id="c").content.startswith("The tool was not run")


@either_way
def test_a_call_that_was_cut_off_is_never_run(run):
    assert run(pytest.fail, "{}", call_id="c", cut_off=True).is_error


@either_way
def test_an_exception_is_an_error_result_and_the_arguments_stay_as_they_were(run):
    arguments = {"rows": [1]}
    output = run(lambda rows: next(iter(rows.clear() or rows)), arguments, call_id="c")
    assert (output.is_error, "StopIteration" in output.content, arguments) == (True, True, {"rows": [1]})


def test_an_asynchronous_tool_is_awaited_or_refused():
    assert asyncio.run(arun_tool(asyncio.sleep, {"delay": 0, "result": 7}, call_id="c")).content == 7
    with pytest.raises(TypeError, match="arun_tool"):
        run_tool(asyncio.sleep, {"delay": 0}, call_id="c")


def test_a_result_is_recorded_once_whether_or_not_it_is_fitted(tmp_path):
    trail = Trail(tmp_path)
    with trail.recording() as recorder:
        fit_round([run_tool(dict, "", call_id="a", recorder=recorder)], recorder=recorder)
        run_tool(dict, "{", call_id="b", recorder=recorder, record_result=True)
    assert trail.types() == ["tool.call", "tool.result"] * 2
    assert [each.reason for each in trail.findings() if each.verdict != "passed"] == ["invalid_arguments"]


def test_a_generator_is_read_to_its_end_or_its_failure():
    def shares(among):
        yield from ({1: 6, 2: 3}[each] for each in among)

    async def async_shares(among):
        for share in shares(among):
            yield share

    for among, content in (([1, 2], [6, 3]), ([1, 0], "KeyError: 0")):
        assert run_tool(shares, {"among": among}, call_id="c").content == content
        for function in (shares, async_shares):
            assert asyncio.run(arun_tool(function, {"among": among}, call_id="c")).content == content
    with pytest.raises(TypeError, match="arun_tool"):
        run_tool(async_shares, {"among": []}, call_id="c")
