"""Suggested caps, from the stored reviews."""

from collections import Counter, defaultdict
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace

from toolwitness.audit.offline import judge_one
from toolwitness.events.record import Record
from toolwitness.findings.caps import CapSuggestion, is_avoidable, suggest_caps
from toolwitness.findings.policy import Policy
from toolwitness.services.caller import Caller
from toolwitness.store.reads.filters import FindingFilter
from toolwitness.store.reads.findings import policy_of, select_findings, select_records

FIXED_FILTERS = ("verdict", "check", "review", "outcome", "generic")  # these cannot be chosen


_MOST_REVIEWS = 500  # the newest of each decision, and as many other blocks, since their conversations are judged again


def select_caps(caller: Caller, wanted: FindingFilter) -> list[CapSuggestion]:
    """The most useful first. What one promises is what the checks give under it."""
    database, blocks = caller.database, replace(wanted, verdicts=["blocked"], checks=["size"])
    correct, incorrect = (
        list(filter(is_avoidable, select_findings(database, replace(blocks, reviews=[each]), limit=_MOST_REVIEWS)))
        for each in ("correct", "incorrect")
    )
    candidates, by_conversation = suggest_caps(correct, incorrect), defaultdict(list)
    others = select_findings(database, blocks, limit=_MOST_REVIEWS) if any(each.cap for each in candidates) else ()
    judged = {block.id for block in (*correct, *incorrect)}
    for block in (*correct, *incorrect, *(each for each in others if each.id not in judged)):
        by_conversation[block.conversation].append(block)
    rightly, effects = {block.id for block in correct}, {each: Counter[str]() for each in candidates if each.cap}
    for name, found in by_conversation.items():
        concerned = {each: [b.id for b in found if getattr(b, each.scope) == each.name] for each in effects}
        if any(concerned.values()):
            records, policy = list(select_records(database, name)), policy_of(database, name)
            before = _verdicts(records, policy)
            for candidate, ids in concerned.items():
                if ids:
                    effects[candidate] += _effect(candidate, records, policy, before, judged.intersection(ids), rightly)
    tried = [_tried(each, effects[each]) if each.cap else each for each in candidates]
    return sorted(tried, key=lambda each: (-_gain(each), -each.correct - each.incorrect, each[:2]))


def _effect(
    candidate: CapSuggestion,
    records: Sequence[Record],
    policy: Policy,
    before: Mapping[str, str],
    reviewed: set[str],
    rightly: Container[str],
) -> Counter[str]:
    """In one conversation."""
    setting = f"{candidate.scope}_caps"
    policy = replace(policy, **{setting: getattr(policy, setting) | {candidate.name: candidate.cap}})
    after = own = _verdicts(records, policy)
    if reviewed and len(unreduced := [each for each in records if each.type != "tool.reduction"]) < len(records):
        own = _verdicts(unreduced, policy)
    effect = Counter({"new": sum(verdict == "blocked" != before.get(name) for name, verdict in after.items())})
    for name in reviewed:
        outcome = "let_through" if name in rightly else "avoided"
        effect[outcome] += after.get(name) == "passed"
        effect[f"own_{outcome}"] += own.get(name) == "passed"
        effect["unknown"] += after.get(name) == "unobservable"
    return effect


def _verdicts(records: Sequence[Record], policy: Policy) -> dict[str, str]:
    return {finding.id: finding.verdict for finding in judge_one(records, policy)}


def _tried(candidate: CapSuggestion, effect: Counter[str]) -> CapSuggestion:
    figures = {name: effect[name] for name in ("avoided", "let_through", "unknown")}
    tried = candidate._replace(**figures, new_blocks=effect["new"])  # type: ignore[arg-type]
    if effect["own_avoided"] - effect["own_let_through"] > max(_gain(tried), 0):
        return tried._replace(with_own_cap=(effect["own_avoided"], effect["own_let_through"]))
    return tried if _gain(tried) > 0 else CapSuggestion(*candidate[:5])


def _gain(each: CapSuggestion) -> int:
    if each.with_own_cap:
        return each.with_own_cap[0] - each.with_own_cap[1]
    return each.avoided - each.let_through - each.new_blocks
