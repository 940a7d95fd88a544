"""Checking at start-up that a key may use every model that it can fall back to."""

from collections.abc import Mapping, Sequence

from toolwitness.checks import routing
from toolwitness.events.models import RoutingConfig
from toolwitness.findings.policy import Policy
from toolwitness.guards.problems import NO_ENVELOPE, UNRECORDED, Checked, problem
from toolwitness.recorder import Recorder
from toolwitness.subjects.claims import FallbackClaim


def check_fallbacks(
    fallbacks: Mapping[str, Sequence[str]] | Sequence[Mapping[str, Sequence[str]]],
    allowed_models: Sequence[str] | None,
    *,
    key: str | None = None,
    recorder: Recorder | None = None,
) -> Checked:
    """Check that the key may use each fallback.

    `fallbacks` maps a model to its fallbacks, or is LiteLLM's list of such maps. `key` is an alias, not a secret.
    """
    merged: dict[str, list[str]] = {}
    for entry in [fallbacks] if isinstance(fallbacks, Mapping) else fallbacks:
        if not isinstance(entry, Mapping) or any(isinstance(targets, str) for targets in entry.values()):
            raise TypeError(f"Give each model's fallbacks as a list, as in {{'main': ['spare']}}, not {entry!r}.")
        for source, targets in entry.items():
            merged.setdefault(source, []).extend(targets)
    fields = {"fallbacks": merged, "allowed_models": allowed_models, "key": key}
    config = RoutingConfig.model_validate(NO_ENVELOPE | fields)
    if recorder:
        recorder.routing_config(config.fallbacks, allowed_models=config.allowed_models, key=key)
    problems, policy = [], Policy()
    for fallback in routing.take(config, UNRECORDED).fallbacks:
        if not fallback.allowed:
            outcome = routing.judge_fallback(FallbackClaim((), fallback.target, UNRECORDED, fact=fallback), policy)
            problems.append(problem("routing", outcome.reason, fallback.target, outcome.message))
    return Checked(tuple(problems))
