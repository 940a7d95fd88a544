"""`routing`: a key may use every model that it can fall back to, and calls stay behind the gateway."""

import re
from collections.abc import Iterable

from toolwitness.events.bounds import shortened
from toolwitness.events.models import MAX_NAME_CHARS, RoutingConfig
from toolwitness.findings.policy import Policy
from toolwitness.subjects.claims import FallbackClaim
from toolwitness.subjects.facts import ConfigFact, Fallback, Origin
from toolwitness.subjects.outcome import Outcome
from toolwitness.subjects.threads import ModelAttempt

_EVERYTHING = frozenset({"*", "all-proxy-models"})
_TEAM_LIST = "all-team-models"
_REGEX_SYNTAX = re.compile(r"[\\^$+?{}\[\]|()]")
# LiteLLM works a provider out from a bare name. These are the families for which the answer is beyond doubt.
_FAMILIES = {"openai": re.compile(r"gpt-\d|chatgpt-|o\d(-|$)"), "anthropic": re.compile(r"claude-(\w+-)?\d")}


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


def judge_call(attempt: ModelAttempt, policy: Policy) -> Outcome | None:
    route = attempt.fact.route
    if not policy.require_gateway or route is None or route.gateway:
        return None
    message = f"Model call {attempt.label} went to {route.host or 'its provider'} without a gateway."
    return Outcome("gateway_required", attempt.first, (), {}, message, False if attempt.fact.accepted else None)


def allows(config: RoutingConfig, model: str) -> bool | None:
    """Whether the key may use a model, by the rules of the LiteLLM proxy. None if the event does not tell.

    `no-default-models` needs no rule: it grants nothing, and keeps the list from being empty.
    """
    allowed = config.allowed_models
    if allowed is None:
        return None
    if not allowed or not _EVERYTHING.isdisjoint(allowed):
        return True
    names = dict.fromkeys([model, (config.aliases or {}).get(model, model)])
    answers = [_on_list(config, allowed, name) for name in names]
    return _any([*answers, None if _TEAM_LIST in allowed else False])


def _on_list(config: RoutingConfig, allowed: list[str], name: str) -> bool | None:
    groups = config.access_groups or {}
    members = [member for entry in allowed for member in groups.get(entry, ())]
    if name in allowed or name in members:
        return True
    patterns = [entry for entry in allowed if "*" in entry]
    sure, doubtful = _qualified_names(config, name)
    answers = [_matches(pattern, qualified) for pattern in patterns for qualified in sure]
    answers += [None for pattern in patterns for qualified in doubtful if _matches(pattern, qualified)]
    return _any([*answers, *(_matches(member, name) for member in members if "*" in member)])


def _qualified_names(config: RoutingConfig, name: str) -> tuple[list[str], list[str]]:
    """Return the names that LiteLLM is sure to match against patterns, and those that it might.

    LiteLLM also tries `provider/model`. It finds the provider by the model's name, not by its deployment, in a table
    that we do not have.
    """
    if known := [f"{provider}/{name}" for provider, family in _FAMILIES.items() if family.match(name)]:
        return [name, *known], []
    served = [model for model in (config.provider_models or {}).get(name, ()) if "/" in model]
    return [name, *(model for model in served if model.partition("/")[2] == name)], served


def _matches(pattern: str, name: str) -> bool | None:
    """LiteLLM turns `*` into `.*` and escapes nothing, so a dot is any character.

    Other regex syntax is never run, since it can take exponential time.
    """
    if max(len(pattern), len(name)) > MAX_NAME_CHARS or _REGEX_SYNTAX.search(pattern):
        return None
    first, *middle, last = pattern.split("*")
    # Atomic groups match each piece at its first position without backtracking, which is enough for `*` patterns.
    return re.fullmatch(first + "".join(f"(?>.*?{piece})" for piece in middle) + f".*{last}", name) is not None


def _any(answers: Iterable[bool | None]) -> bool | None:
    seen = set(answers)
    return True if True in seen else None if None in seen else False
