"""Records and findings as Kafka messages, and back. A message's value is always the original, untouched."""

from collections.abc import Iterator, Sequence
from typing import Any

import orjson

from toolwitness.audit.store import Revision
from toolwitness.events.record import Record
from toolwitness.kafka.sender import Headers, KafkaMessage
from toolwitness.readers.filed import filing_of

FILING = "toolwitness-filing"  # for input that does not itself say where it belongs
IMPORTED = "toolwitness-imported"  # its waits are over
MASKED = "toolwitness-masked"  # tokens stand in it for values
CLEAR_DIGEST = "toolwitness-clear-digest"  # the SHA-256 that it had before its credentials were masked
RECHECK = "toolwitness-recheck"  # no event: the conversation in the key is to be judged again from the store
REFILE = "toolwitness-refile"  # beside RECHECK: some of its spans belong to another conversation


def record_message(topic: str, record: Record, *, imported: bool = False, partition: int = -1) -> KafkaMessage:
    headers: Headers = [(IMPORTED, b"1")] if imported else []
    if record.masked:
        headers.append((MASKED, b"1"))
    if record.clear_digest:
        headers.append((CLEAR_DIGEST, record.clear_digest))
    if filing := filing_of(record):
        headers.append((FILING, filing))
    return KafkaMessage(topic, record.conversation.encode(), record.original, headers or None, partition)


def recheck_message(topic: str, conversation: str, partition: int, *, refile: bool = False) -> KafkaMessage:
    headers: Headers = [(RECHECK, b"1"), (REFILE, b"1")] if refile else [(RECHECK, b"1")]
    return KafkaMessage(topic, conversation.encode(), b"", headers, partition)


def headers_of(message: Any) -> dict[str, bytes]:
    try:
        return dict(message.headers() or ())
    except (UnicodeDecodeError, SystemError):  # a header's name is not UTF-8, so it is none of ours
        return {}


def finding_messages(topic: str, revisions: Sequence[Revision]) -> Iterator[KafkaMessage]:
    """Blocked and unobservable findings by id, and a null for one that no longer is either."""
    standing = {revision.finding.id for revision in revisions if not revision.withdrawn}
    for revision in revisions:
        finding = revision.finding
        if not revision.withdrawn and finding.verdict != "passed":
            yield KafkaMessage(topic, finding.id.encode(), orjson.dumps(finding.to_json()))
        elif revision.was_flagged and not (revision.withdrawn and finding.id in standing):
            yield KafkaMessage(topic, finding.id.encode(), None)
