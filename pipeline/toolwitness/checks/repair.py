"""`repair`: a repair may fix a history's structure, but not invent or lose content. Judged by `before` and `after`."""

import re
from collections import Counter
from collections.abc import Callable
from typing import Any, TypeAlias

from toolwitness.dialects.fields import decoded, mapping
from toolwitness.dialects.shape import Block, Call, Part
from toolwitness.events.models import HistoryRepair
from toolwitness.events.values import as_text, canonical, excerpt
from toolwitness.findings.policy import Policy
from toolwitness.history.reading.exchange import Exchange, read_snapshot
from toolwitness.history.rules.artifacts import is_only_trace
from toolwitness.history.rules.pairing import pair_history
from toolwitness.subjects.facts import Origin, RepairFact
from toolwitness.subjects.outcome import Outcome, thread_evidence
from toolwitness.subjects.threads import ReportedRepair

Judgement: TypeAlias = tuple[str, str]  # a reason, and for a fault what the repair did

# The `adapter` name that our guards report. Their repairs are exempt from `already_answered`: the guards see only the
# history, and they report its missing result as a block before they add one.
GUARDS = "toolwitness"

_PRESERVED: Judgement = ("original_preserved", "")
# Keys that a wrapper may have beside the original arguments. Any other key would be an invented argument.
_REMARK = re.compile(r"(?i)^_|error|reason|note|message|invalid|malformed|truncated")


def take(event: HistoryRepair, origin: Origin) -> RepairFact:
    reason, detail = _ACTIONS[event.action](event)
    shown = {"before": event.before, "after": event.after, "adapter": event.adapter}
    evidence = {name: excerpt(as_text(value), 500) for name, value in shown.items() if value is not None}
    return RepairFact(origin, event.action, event.call_id, reason, detail, evidence)


def judge(repair: ReportedRepair, policy: Policy) -> Outcome:
    fact = repair.fact
    reason, detail = fact.reason, fact.detail
    evidence = {"action": fact.action} | ({"call": repair.call} if repair.call else {}) | fact.evidence
    evidence |= thread_evidence(fact.origin.thread, fact.origin)
    if repair.answered and reason == "fabricated_result":
        evidence["also"] = ["already_answered"]
    elif repair.answered and fact.evidence.get("adapter") != GUARDS:
        reason, detail = "already_answered", f"added a result, but the call had one from event {repair.answered.id}"
    message = detail and f"The repair{f' of call {repair.call}' if repair.call else ''} {detail}."
    return Outcome(reason, fact.origin, (repair.answered,), evidence, message)


def _not_recorded(what: str) -> Judgement:
    return "original_not_recorded", f"was recorded without a readable `{what}`, so it cannot be judged"


def _add_result(event: HistoryRepair) -> Judgement:
    if event.after is None:
        return _not_recorded("after")
    after = mapping(event.after)
    as_message = (event.after, {"role": "user", "content": [event.after]})
    if after.get("is_error") is True or after.get("status") in ("error", "failed"):
        return _PRESERVED
    if any(getattr(part, "is_error", False) for each in as_message for part in _parts(each, event)):
        return _PRESERVED
    return "fabricated_result", "added a result that is not marked as an error, so the model takes it for real"


def _rewrite_arguments(event: HistoryRepair) -> Judgement:
    if event.after is None:
        return _not_recorded("after")
    before, after = decoded(event.before), decoded(event.after)
    if event.before is not None and (after == before or _wraps(after, event.before) or _wraps(after, before)):
        return _PRESERVED
    if after == {}:
        return _PRESERVED if event.before in ("", "null") else ("original_discarded", "")
    if event.before is None:
        return _not_recorded("before")
    return "arguments_invented", f"put {excerpt(as_text(event.after))} in place of {excerpt(as_text(event.before))}"


def _wraps(wrapper: Any, original: Any) -> bool:
    if not isinstance(wrapper, dict):
        return False
    holders = {key for key, value in wrapper.items() if value == original or _wraps(value, original)}
    return bool(holders) and all(_REMARK.search(key) for key in wrapper.keys() - holders)


def _strip_blocks(event: HistoryRepair) -> Judgement:
    for name, message in (("before", event.before), ("after", event.after)):
        if not isinstance(message, dict):
            return _not_recorded(name)
    kept = _parts(event.after, event)
    calls, left = [part for part in kept if isinstance(part, Call)], Counter(map(_content, kept))
    for part in _parts(event.before, event):
        content = _content(part)
        artifact = part if isinstance(part, Block) and part.kind == "artifact" else None
        if left[content] > 0:
            left[content] -= 1
        elif content and not (artifact and "text" not in mapping(artifact.raw)) and not _is_delta(artifact):
            what = f"a {excerpt(part.type)} block" if isinstance(part, Block) else f"a {type(part).__name__.lower()}"
            return "content_removed", f"removed or changed {what}, which is not a piece of a stream"
        if artifact and is_only_trace(artifact, calls) and artifact.raw not in [getattr(k, "raw", None) for k in kept]:
            return "content_removed", f"removed a {excerpt(artifact.type)} block that was the only trace of a call"
    return _PRESERVED


def _is_delta(artifact: Block | None) -> bool:
    return artifact is not None and artifact.type.endswith("delta")


def _content(part: Part) -> bytes:
    """Return the content of a part that a repair must preserve. For a text block, that is only its text."""
    if isinstance(part, Call):
        return canonical([part.id, part.tool, decoded(part.arguments)])
    if not isinstance(part, Block):
        return canonical([part.id, part.text])
    text = part.raw if isinstance(part.raw, str) else mapping(part.raw).get("text")
    return text.strip().encode() if isinstance(text, str) else canonical(part.raw)


def _parts(message: Any, event: HistoryRepair) -> list[Part]:
    history = read_snapshot([message], event.dialect).history
    return [part for turn in history.turns for part in turn.parts] if history else []


def _drop_messages(event: HistoryRepair) -> Judgement:
    for name, messages in (("before", event.before), ("after", event.after)):
        if not isinstance(messages, list):
            return _not_recorded(name)
    before = read_snapshot(event.before, event.dialect)
    # A call or result that was unpaired before the repair is not the repair's fault.
    for name, half in _unpaired(read_snapshot(event.after, before.dialect_name)) - _unpaired(before):
        other = "result" if half == "call" else "call"
        return "pair_split", f"kept the {half} of {excerpt(name)} and dropped its {other}"
    return _PRESERVED


def _unpaired(exchange: Exchange) -> Counter[tuple[str, str]]:
    alone = [pair.first for pair in pair_history(exchange) if not (pair.call and pair.results)]
    return Counter((half.id or half.tool or "", type(half).__name__.lower()) for half in alone)


_ACTIONS: dict[str, Callable[[HistoryRepair], Judgement]] = {
    "add_result": _add_result,
    "rewrite_arguments": _rewrite_arguments,
    "strip_blocks": _strip_blocks,
    "drop_messages": _drop_messages,
}
