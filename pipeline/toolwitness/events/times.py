"""Instants as whole microseconds since 1970, which order, compare and store without rounding."""

from datetime import UTC, datetime, timedelta
from typing import TypeAlias

Micros: TypeAlias = int

SECOND: Micros = 1_000_000
HOUR: Micros = 3600 * SECOND

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def to_micros(moment: datetime) -> Micros:
    """A moment with no zone is taken as UTC."""
    return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH) // _MICROSECOND


def to_datetime(micros: Micros) -> datetime:
    return _EPOCH + timedelta(microseconds=micros)


def to_rfc3339(micros: Micros) -> str:
    return to_datetime(micros).isoformat().replace("+00:00", "Z")


# ClickHouse's DateTime, by which findings are sorted, ends in 2106.
LATEST: Micros = to_micros(datetime(2100, 1, 1, tzinfo=UTC))
