"""`routing`: a key may use every model that it can fall back to, and calls stay behind the gateway."""

from toolwitness.checks.access import allows
from toolwitness.checks.facts import ConfigFact, Fallback, Origin
from toolwitness.checks.outcome import Outcome
from toolwitness.checks.subjects import Attempt, FallbackClaim
from toolwitness.events.bounds import shortened
from toolwitness.events.models import RoutingConfig
from toolwitness.findings.policy import Policy


def take(event: RoutingConfig, origin: Origin) -> ConfigFact:
    verdicts = {target: allows(event, target) for target in set().union(*event.fallbacks.values())}
    fallbacks = [
        Fallback(event.key, source, shortened(target), verdicts[target])
        for source, targets in zip(map(shortened, event.fallbacks), event.fallbacks.values(), strict=True)
        for target in dict.fromkeys(targets)
    ]
    return ConfigFact(origin, fallbacks)


def judge_fallback(claim: FallbackClaim, policy: Policy) -> Outcome:
    key, source, target, allowed = claim.fact
    evidence = {"source_model": source, "target_model": target} | ({"key": key} if key else {})
    whose = f"the key {key}" if key else "the key"
    if allowed:
        return Outcome("fallback_allowed", claim.first, (), evidence)
    if allowed is None:
        reason, rest = "allow_list_unknown", f"it is not known whether {whose} may use it"
    else:
        reason, rest = "fallback_not_allowed", f"{whose} may not use it"
    message = f"{source} falls back to {target}, but {rest}."
    return Outcome(reason, claim.first, (claim.passed_by,), evidence, message, resolved=bool(claim.passed_by))


def judge_call(attempt: Attempt, policy: Policy) -> Outcome | None:
    route = attempt.fact.route
    if not policy.require_gateway or route is None or route.gateway:
        return None
    message = f"Model call {attempt.label} went to {route.host or 'its provider'} without a gateway."
    return Outcome("gateway_required", attempt.first, (), {}, message, False if attempt.fact.accepted else None)
