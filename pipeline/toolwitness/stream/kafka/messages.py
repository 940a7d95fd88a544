"""Records and findings as Kafka messages, and back. A message's value is always the original, untouched."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Annotated, Any, NamedTuple, TypeAlias

import orjson
from pydantic import BaseModel, Field, ValidationError

from toolwitness.audit.log import Revision
from toolwitness.events.models import Name
from toolwitness.events.record import Record
from toolwitness.events.times import LATEST, Micros
from toolwitness.readers.records import read_record, revive

Headers: TypeAlias = list[tuple[str, bytes]]

FILING = "toolwitness-filing"  # for input that does not itself say where it belongs
IMPORTED = "toolwitness-imported"  # its waits are over
RECHECK = "toolwitness-recheck"  # no event: the conversation in the key is to be judged again from the store


class Message(NamedTuple):
    topic: str
    key: bytes
    value: bytes | None
    headers: Headers | None = None
    partition: int = -1  # by the key


class _Filing(BaseModel):
    form: Name
    conversation: Name
    id: Name
    time: Annotated[Micros, Field(ge=0, le=LATEST)]
    source: str


def record_message(topic: str, record: Record, *, imported: bool = False, partition: int = -1) -> Message:
    headers: Headers = [(IMPORTED, b"1")] if imported else []
    if record.problem or record.form != "event":
        headers.append((FILING, orjson.dumps({name: getattr(record, name) for name in _Filing.model_fields})))
    return Message(topic, record.conversation.encode(), record.original, headers or None, partition)


def recheck_message(topic: str, conversation: str, partition: int) -> Message:
    return Message(topic, conversation.encode(), b"", [(RECHECK, b"1")], partition)


def headers_of(message: Any) -> dict[str, bytes]:
    try:
        return dict(message.headers() or ())
    except (UnicodeDecodeError, SystemError):  # a header's name is not UTF-8, so it is none of ours
        return {}


def read_message(value: bytes, filing: bytes | None, source: str, now: Micros) -> Record:
    if filing:
        with suppress(ValidationError):  # anyone can write a header; the value is still kept and read
            return revive(value, **_Filing.model_validate_json(filing).model_dump())
    return read_record(value, source, now)


def finding_messages(topic: str, revisions: Sequence[Revision]) -> Iterator[Message]:
    """Blocked and unobservable findings by id, and a null for one that no longer is either."""
    standing = {revision.finding.id for revision in revisions if not revision.withdrawn}
    for revision in revisions:
        finding = revision.finding
        if not revision.withdrawn and finding.verdict != "passed":
            yield Message(topic, finding.id.encode(), orjson.dumps(finding.to_json()))
        elif revision.was_flagged and not (revision.withdrawn and finding.id in standing):
            yield Message(topic, finding.id.encode(), None)
