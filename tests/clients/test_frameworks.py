"""The agents of `make frameworks`, with their telemetry off: the wire alone must tell what happened."""

from contextlib import contextmanager
from dataclasses import replace

import pytest

from tests.frameworks.driver import drive
from tests.frameworks.runs import calling
from tests.frameworks.setups import SETUPS
from tests.gateway.serving import gateway
from tests.providers import Provider

pytestmark = pytest.mark.slow

OFF = {"OTEL_SDK_DISABLED": "true", "OTEL_TRACES_SAMPLER": "always_off"}
ONE_EACH = {setup.framework: name for name, setup in reversed(SETUPS.items())}.values()
# Of these the wire shows a call and then nothing more, since its tool is still running or the run has ended.
LEFT_OPEN = {"approval_waiting", "cancelled", "error_fatal"}
LOST = ["missing_result", "refused_pairing"]
BLOCKED = {
    "lost_result": LOST,
    "title_after_stuck": LOST,
    "large_result": ["single_result_overflow"],
    "broken_arguments": ["invalid_arguments"],
}
# These never send the result as one. ADK retells a handoff as text, and smolagents every call and result.
ALSO_OPEN = {("langchain-js", "broken_arguments"), ("mastra", "broken_arguments"), ("adk", "handoff")}
NOT_FOUND = {("smolagents", "large_result")}
# The Vercel AI SDK refuses such a history itself, so the wire never shows it.
NEVER_SENT = {(name, run) for name in ("vercel-6", "vercel-7") for run in ("lost_result", "title_after_stuck")}


def through_gateway(name, folder, runs, **options):
    """Yields each run's name, its outcome and its gateway."""
    setup, served = SETUPS[name], []
    differences = {run: {"replies": each["replies"]} for run, each in setup.differences.items() if "replies" in each}
    if options:
        differences["lost_result"] = {"replies": [calling("ferries", 1), "At nine.", "At ten."]}
    setup = replace(setup, environment=setup.environment | OFF, runs=runs, differences=differences)

    @contextmanager
    def through(url):
        with gateway(url, **options) as each:
            served.append(each)
            yield f"{each.url}/{ {'anthropic': 'anthropic', 'adk': 'gemini'}.get(setup.framework, 'openai') }"

    with Provider() as telemetry:
        for run, outcome in drive(name, setup, telemetry.url, folder, through):
            yield run, outcome, served[-1]
        assert not [request for request in telemetry.requests if request.path == "/v1/traces"]


@pytest.mark.parametrize("name", sorted(ONE_EACH))
def test_every_run_is_judged_by_what_happened(name, tmp_path):
    got, due = {}, {}
    for run, outcome, served in through_gateway(
        name, tmp_path, {r for r in SETUPS[name].runs if (name, r) not in NEVER_SENT}
    ):
        assert not outcome.provider.replies, run
        is_open = run in LEFT_OPEN or (name, run) in ALSO_OPEN
        # The last call of an agent that answers through a tool has no result to send.
        is_open = is_open or SETUPS[name].answer_tool or (run == "structured" and SETUPS[name].output_tool)
        got[run] = served.reasons("blocked"), set(served.reasons("unobservable"))
        due[run] = [] if (name, run) in NOT_FOUND else BLOCKED.get(run, []), {"result_not_seen"} if is_open else set()
    assert {run: each for run, each in got.items() if each != due[run]} == {}


@pytest.mark.parametrize("name", sorted(n for n in ONE_EACH if "lost_result" in SETUPS[n].runs and "vercel" not in n))
def test_a_stuck_conversation_goes_on_when_it_is_mended(name, tmp_path):
    [(_, outcome, served)] = through_gateway(name, tmp_path, {"lost_result"}, mend=True)
    assert outcome.errors == [None] * 3
    assert (served.reasons("blocked"), served.reasons("unobservable")) == (LOST, [])
