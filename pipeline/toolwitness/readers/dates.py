"""Times as people and other programs spell them, for events whose `time` is not RFC 3339 or a Unix time."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time

from toolwitness.events.values import excerpt

HOW_TO_WRITE = "write RFC 3339, such as 2026-01-31T09:00:00Z, or Unix seconds or milliseconds"

_LONGEST = 80
_CLOCK = re.compile(
    r"(?:T|\bAT |(?<![\d:]))(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r" ?(?P<half>[AP]M\b)? ?(?:Z|UTC|GMT)? ?(?P<offset>[+-]\d\d(?::?\d\d)?)?(?: UTC| ?\(.*\)|\[.*\])?"
)
_WEEKDAY_OR_ORDINAL = re.compile(r"\b(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*|(?<=\d)(?:ST|ND|RD|TH)\b")
_DAY_FIRST_WITH_DOTS = re.compile(r"\d\d?\. ?\d\d?\. ?\d{4}")
_DATE_ORDERS = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y %b %d")


def read_time(text: str) -> datetime:
    """The one moment that `text` can mean, or a ValueError that says why there is none."""
    spelled = " ".join(text.upper().split())
    with suppress(ValueError):
        return datetime.fromisoformat(spelled)
    moments: set[datetime] = set()
    if len(spelled) <= _LONGEST:
        with suppress(ValueError):
            clock = _clock(spelled)
            moments = {datetime.combine(day, clock) for day in _dates(_CLOCK.sub(" ", spelled, count=1))}
    if len(moments) == 1:
        return moments.pop()
    fault = "is ambiguous, as either the day or the month may come first" if moments else "is not a known time"
    raise ValueError(f"{excerpt(text, _LONGEST)!r} {fault}; {HOW_TO_WRITE}")


def _clock(spelled: str) -> time:
    found = _CLOCK.search(spelled)
    if not found:
        return time()
    part = found.groupdict("")
    hour = int(part["hour"])
    if part["half"]:
        hour = hour % 12 + (12 if part["half"] == "PM" else 0)
    return time.fromisoformat(f"{hour:02}:{part['minute']}:{part['second']:0>2}.{part['fraction']:0<6}{part['offset']}")


def _dates(spelled: str) -> set[date]:
    words = " ".join(re.findall(r"[^\s,./-]+", _WEEKDAY_OR_ORDINAL.sub("", spelled)))
    days = set()
    for order in ("%d %m %Y",) if _DAY_FIRST_WITH_DOTS.match(spelled) else _DATE_ORDERS:
        with suppress(ValueError):
            days.add(datetime.strptime(words, order).replace(tzinfo=UTC).date())
    return days
