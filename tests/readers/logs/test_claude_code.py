import pytest

from tests.readers.logs.writing import SESSION, answers, calls, fails, findings, node, paired, prompt, says, trouble
from toolwitness.readers.errors import NothingRecognisedError

OPEN_CALL = [prompt("u", None), says("t", "u", "m1"), calls("a", "t", "m1", "c1")]
ANSWERED = [*OPEN_CALL, answers("r", "a", "c1")]
PAIRING_ERROR = (
    'API Error: 400 {"type":"error","error":{"type":"invalid_request_error","message":'
    '"messages.2: `tool_use` ids were found without `tool_result` blocks immediately after: c1"}}'
)


def test_parallel_calls_with_results_between_them_all_pair():
    assert (paired(SESSION), trouble(SESSION)) == (["c1", "c2", "c3"], [])


@pytest.mark.parametrize(
    "sequel",
    [
        [prompt("p", "u")],
        [prompt("p", "t")],
        [prompt("p", "a", "[Request interrupted by user for tool use]")],
        [node("x", None, "system", "", subtype="compact_boundary"), prompt("p", "x", isCompactSummary=True)],
        [prompt("p", "a line that is not in the file")],
    ],
    ids=["rewound", "resumed", "interrupted", "compacted", "has_gaps"],
)
def test_a_call_that_the_client_gave_up_is_not_blocked(sequel):
    lines = [*OPEN_CALL, *sequel, calls("b", "p", "m2", "c2"), answers("rb", "b", "c2"), says("e", "rb", "m3")]
    assert (paired(lines), trouble(lines)) == (["c2"], ["result_not_seen"])


def test_a_result_lost_on_the_live_branch_is_blocked():
    lines = [*OPEN_CALL, calls("b", "a", "m1", "c2"), answers("r", "a", "c1"), says("e", "r", "m2")]
    assert [(each.subject, each.reason) for each in findings(lines) if each.verdict != "passed"] == [
        ("c2", "missing_result")
    ]


def test_a_damaged_line_may_have_been_the_result():
    lines = [*OPEN_CALL, b'{"parentUuid": "a", "ty', says("e", "a", "m2")]
    assert trouble(lines) == ["result_not_seen", "unreadable_event"]
    assert {each.conversation for each in findings(lines)} == {"s1"}


@pytest.mark.parametrize(
    ("text", "reasons"),
    [
        (PAIRING_ERROR, ["missing_result", "refused_pairing"]),
        ("Prompt is too long", ["context_overflow", "result_not_seen"]),
        ("API Error: 529 Overloaded", ["provider_unavailable", "result_not_seen"]),
    ],
)
def test_recorded_errors_are_classified(text, reasons):
    assert trouble([*OPEN_CALL, fails("x", "a", text)]) == reasons


def test_a_second_result_is_a_fault_only_on_the_same_branch():
    assert trouble([*ANSWERED, answers("again", "a", "c1")]) == []
    assert trouble([*ANSWERED, answers("again", "r", "c1")]) == ["duplicate_result"]


def test_lines_and_blocks_that_are_written_again_count_once():
    copies = [line | {"slug": "later"} for line in ANSWERED]
    lines = [*ANSWERED, *copies, calls("b", "r", "m1", "c1", "c2"), answers("rb", "b", "c2")]
    assert (paired(lines), trouble(lines)) == (["c1", "c2"], [])


@pytest.mark.parametrize("named", [{"agentId": "a7"}, {}])
def test_a_sub_agent_does_not_leave_its_parents_call_behind(named):
    side = {"isSidechain": True} | named
    sub = [prompt("s", None, **side), calls("sa", "s", "m2", "c2", **side), answers("sr", "sa", "c2", **side)]
    assert trouble([*OPEN_CALL, *sub]) == ["result_not_seen"]


def test_a_responses_results_are_summed():
    lines = [*OPEN_CALL, calls("b", "a", "m1", "c2"), answers("r", "a", "c1", "x" * 30_000)]
    assert trouble([*lines, answers("rb", "b", "c2", "y" * 30_000)]) == ["token_count_unavailable"]


def test_only_a_result_that_was_cut_overflows():
    marker = "<persisted-output>\nOutput too large (61.2KB). Full output saved to: out.txt"
    assert trouble([*OPEN_CALL, answers("r", "a", "c1", marker)]) == ["single_result_overflow"]
    assert trouble([*OPEN_CALL, answers("r", "a", "c1", f"notes.md:3: {marker}")]) == []


def test_a_new_kind_of_line_is_silent_wherever_it_stands():
    new = {"type": "api-request-route", "provider": "customEndpoint", "sessionId": "s1"}
    lines = [new, new | {"type": "newer"}, *ANSWERED, new]
    assert (paired(lines), trouble(lines)) == (["c1"], [])


def test_such_lines_alone_are_not_taken_for_a_log():
    with pytest.raises(NothingRecognisedError):
        findings([{"type": "tool_started", "sessionId": "of another program"}])


def test_arguments_that_the_client_could_not_parse_are_blocked():
    line = calls("a", "u", "m1", "c1")
    line["message"]["content"][0]["input"] = {"__unparsedToolInput": {"raw": '{"file_path": "tim', "len": 18}}
    result = answers("r", "a", "c1", "InputValidationError")
    result["message"]["content"][0]["is_error"] = True
    assert trouble([prompt("u", None), line, result]) == ["invalid_arguments"]
