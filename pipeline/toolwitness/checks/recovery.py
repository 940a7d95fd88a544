"""`recovery`: a failed call is retried from the start, through the same gateway, and only where that can help."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from toolwitness.events.models import ModelCall
from toolwitness.events.values import excerpt
from toolwitness.findings.policy import Policy
from toolwitness.history.reading.raw_messages import decoded_lazily, fingerprint_of
from toolwitness.subjects.base import Cause
from toolwitness.subjects.facts import CallRoute
from toolwitness.subjects.outcome import Outcome
from toolwitness.subjects.threads import ModelAttempt


def take(event: ModelCall) -> CallRoute:
    compared = event.request is not None and (event.status == 400 or event.retry_of is not None)
    try:
        host = urlsplit(event.url or "").hostname
    except ValueError:
        host = None
    request = fingerprint_of(decoded_lazily(event.request)) if compared else None
    return CallRoute(excerpt(event.gateway or "") or None, host, event.retry_of, event.partial_output, request)


def judge(attempt: ModelAttempt, policy: Policy) -> Outcome | None:
    route, failed, origin = attempt.fact.route, attempt.retried, attempt.first
    if route is None or route.retry_of is None:
        return None
    evidence: dict[str, Any] = {"retry_of": excerpt(route.retry_of)}
    others = (failed.first,) if failed else ()
    cause = Cause("response", failed.key) if failed and failed.fact.outcome else None
    if faults := dict(_faults(attempt, route, failed)):
        reason, *also = faults
        evidence |= {"also": also} if also else {}
        enforced = False if attempt.fact.accepted else None
        return Outcome(reason, origin, others, evidence, faults[reason], enforced, cause=cause)
    if failed is None:
        message = f"Model call {origin.id} retries {evidence['retry_of']}, which was not reported."
        return Outcome("retried_call_not_seen", origin, (), evidence, message, waits=True)
    if failed.fact.outcome == "stream_interrupted" and route.partial_output is None:
        message = f"The stream of {failed.label} broke off, and its retry does not say what became of the output."
        return Outcome("partial_output_unknown", origin, others, evidence, message, cause=cause)
    return Outcome("restarted_whole", origin, others, evidence, cause=cause)


def _faults(attempt: ModelAttempt, route: CallRoute, failed: ModelAttempt | None) -> Iterator[tuple[str, str]]:
    if route.partial_output == "kept" and (failed is None or failed.fact.outcome != "completed"):
        yield "partial_stream_spliced", "The interrupted call's partial output was kept, and joined to its retry's."
    if failed is None or (before := failed.fact.route) is None:
        return
    was, now = failed.first, attempt.first
    elsewhere = _differ(was.provider, now.provider) or _differ(before.host, route.host) or was.model != now.model
    if failed.fact.status == 400 and route.request is not None and route.request == before.request and not elsewhere:
        yield "refusal_retried", f"The request that {failed.label} got a 400 for was sent again, unchanged."
    if before.gateway and not route.gateway:
        yield "gateway_bypassed", f"{failed.label} failed through the gateway {before.gateway}, and its retry left it."


def _differ(one: str | None, other: str | None) -> bool:
    return one is not None and other is not None and one != other
