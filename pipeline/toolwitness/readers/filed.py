"""An original that comes with its filing, as a log's line must when it travels without its neighbours."""

from contextlib import suppress
from typing import Annotated

import orjson
from pydantic import BaseModel, Field, ValidationError

from toolwitness.events.models import Name
from toolwitness.events.record import Record
from toolwitness.events.times import LATEST, Micros
from toolwitness.masking.masker import Masker
from toolwitness.readers.masked import without_credentials
from toolwitness.readers.records import read_record, revive


class _StatedFiling(BaseModel):
    form: Name
    conversation: Name
    id: Name
    time: Annotated[Micros, Field(ge=0, le=LATEST)]
    source: str


def read_filed(value: bytes, filing: bytes | None, source: str, now: Micros, masker: Masker | None = None) -> Record:
    if masker:  # anyone may have sent it, so nothing is taken to be masked already
        value, has_tokens = masker.mask_keyed(value)
        record = read_filed(value, filing and masker.mask(filing).text, source, now)
        record.masked = has_tokens
        return without_credentials(record, masker)
    if filing:
        with suppress(ValidationError):  # anyone can write a filing; the value is still kept and read
            return revive(value, **_StatedFiling.model_validate_json(filing).model_dump())
    return read_record(value, source, now)


def filing_of(record: Record) -> bytes | None:
    """None for an event, which says itself where it belongs."""
    if record.error or record.form != "event":
        return orjson.dumps({name: getattr(record, name) for name in _StatedFiling.model_fields})
    return None
