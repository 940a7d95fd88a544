"""Judging with no store and no clock."""

from collections.abc import Iterable, Iterator, Sequence

from toolwitness.audit.traces import filed
from toolwitness.events.record import Record
from toolwitness.events.times import LATEST
from toolwitness.findings.finding import Finding
from toolwitness.findings.policy import Policy
from toolwitness.ledger.conversation import Conversation
from toolwitness.tokenizer import load_counter


def judge_all(records: Iterable[Record], policy: Policy) -> Iterator[Finding]:
    """Every finding, with every wait over: by conversation as they first appear, then by time."""
    count_tokens = load_counter(policy.tokenizer)
    conversations: dict[str, Conversation] = {}
    for record in filed(records):
        if record.conversation not in conversations:
            conversations[record.conversation] = Conversation(record.conversation, policy, count_tokens)
        conversations[record.conversation].add(record)
    for name in list(conversations):
        yield from _findings(conversations.pop(name))


def judge_one(records: Sequence[Record], policy: Policy) -> list[Finding]:
    """Of records that are already filed in one conversation."""
    conversation = Conversation(records[0].conversation if records else "", policy, load_counter(policy.tokenizer))
    for record in records:
        conversation.add(record)
    return _findings(conversation)


def _findings(conversation: Conversation) -> list[Finding]:
    _, judged = conversation.judge(LATEST)
    findings = sorted((finding for _, finding in judged if finding), key=lambda finding: finding.time)
    conversation.clear()
    return findings
