import math
from datetime import datetime

import pytest

from toolwitness.events.times import to_micros, to_rfc3339
from toolwitness.events.values import TooDeepError, canonical, digest_of, loads


def test_nan_is_accepted_unless_strict():
    assert math.isnan(loads(b"[NaN]")[0])
    with pytest.raises(ValueError, match="NaN is not JSON"):
        loads(b"[NaN]", strict=True)


def test_half_a_surrogate_pair_reads_as_a_replacement_and_a_whole_pair_survives():
    assert loads(rb'{"\ud83d": "\ud83d\ude00 \ud83d"}') == {"\ufffd": "😀 \ufffd"}


def test_a_huge_integer_can_be_written_again():
    assert canonical(loads(b"[NaN, 1" + b"0" * 30 + b"]")) == canonical([None, 1e30])


def test_nesting_past_any_parser_is_a_value_error():
    with pytest.raises(TooDeepError):
        loads(b"[" * 100_000)


def test_a_digest_ignores_spacing_and_key_order_and_never_changes():
    assert digest_of(loads(b'{ "b": 2, "a": 1 }')) == "43258cff783fe703"


def test_a_time_with_no_zone_is_utc():
    assert to_rfc3339(to_micros(datetime.fromisoformat("2026-03-01T09:00:00.25"))) == "2026-03-01T09:00:00.250000Z"
