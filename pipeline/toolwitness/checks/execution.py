"""`execution`: what the tools and the run did."""

from toolwitness.events.values import excerpt
from toolwitness.findings.policy import Policy
from toolwitness.subjects.base import Cause
from toolwitness.subjects.differences import changed_start
from toolwitness.subjects.outcome import Outcome
from toolwitness.subjects.threads import BrokenCache, FailedRun, Loop, ToolInvocation


def judge_loop(loop: Loop, policy: Policy) -> Outcome | None:
    if loop.has_ended or policy.allows_polling(loop.tools):
        return None
    how = f"in a cycle of {loop.period} " * (loop.period > 1)
    message = (
        f"{loop.rounds:,} rounds in a row, from call {loop.label} on, called {excerpt(', '.join(loop.tools))} "
        f"{how}with the same arguments and got the same result."
    )
    return Outcome("repeated_call", loop.first, (loop.latest,), {"rounds": loop.rounds}, message, enforced=False)


def judge_cache(cache: BrokenCache, policy: Policy) -> Outcome | None:
    if (change := changed_start(cache.before, cache.after)) is None:
        return None
    shown = f": “{change.before}” became “{change.after}”" if change.before or change.after else ""
    message = (
        f"{cache.requests:,} requests in a row wrote the cache and read none of it, so {cache.tokens:,} tokens were "
        f"written again. Two of them first differ in {change.where}{shown}."
    )
    evidence = {"requests": cache.requests, "tokens": cache.tokens, "found_in": change.where}
    evidence |= {"before": change.before, "after": change.after} if shown else {}
    return Outcome("cache_broken", cache.first, (cache.before.origin, cache.latest), evidence, message, enforced=False)


def judge_call(invocation: ToolInvocation, policy: Policy) -> Outcome | None:
    """Most calls have no finding: only one that failed or was denied has."""
    results, shown = invocation.answer.results, invocation.shown
    if results and not results[-1].is_error:
        return None
    if denial := invocation.denial:
        return Outcome("call_denied", denial, (), {}, f"A person denied call {invocation.label}, so it did not run.")
    if results and results[0].is_error:
        return Outcome("failure_reported", results[0].origin, (), {})
    if not results and shown and shown.largest.result.is_error:
        return Outcome("failure_reported", shown.largest.origin, (), {})
    return None


def judge_run(run: FailedRun, policy: Policy) -> Outcome:
    call, node = run.call, run.first.node
    raised = f" after call {call.label} failed" if call else ""
    return Outcome(
        "run_failed",
        run.first,
        (call.results[0].origin,) if call and call.results else (),
        {"error": run.error} | ({"call": call.label} if call else {}),
        f"The run ended in an error{raised}: {run.error}",
        cause=Cause("execution", call.key) if call and judge_call(call, policy) else None,
        # The span around a step may be yet to come, and may have caught the error.
        waits=node is not None and node.role.kind == "step" and node.parent is not None,
    )
