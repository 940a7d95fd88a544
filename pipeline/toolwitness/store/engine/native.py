"""ClickHouse's Native format, which it reads three times as fast as rows, and in which bytes pass untouched."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import accumulate
from struct import pack
from typing import Any, NamedTuple

from clickhouse_connect.datatypes.registry import get_from_name
from clickhouse_connect.driver.common import write_leb128
from clickhouse_connect.driver.insert import InsertContext

from toolwitness.history.pieces import KEY_BYTES

WORD = "LowCardinality(String)"  # None is written as ""
MICROS = "DateTime64(6, 'UTC')"  # given as microseconds
KEY = f"FixedString({KEY_BYTES})"
KEYS = f"Array({KEY})"  # given as one string of bytes

_BLOCK_ROWS = 2000  # each column is a pass over them, so they should stay in the processor's cache
_STRUCT_CODES = {MICROS: "q", "Int64": "q", "UInt64": "Q", "UInt32": "I", "Bool": "?"}  # the client would load numpy
_CONTEXT = InsertContext("", (), ())
_DICTIONARY_VERSION = 1
_OWN_DICTIONARY_WITH_32_BIT_KEYS = 0x602


class Column(NamedTuple):
    type: str  # as ClickHouse names it
    value_of: Callable[[Any], Any]  # given one row's object


def encode(columns: Mapping[str, Column], rows: Sequence[Any]) -> bytearray:
    data = bytearray()
    for start in range(0, len(rows), _BLOCK_ROWS):
        block = rows[start : start + _BLOCK_ROWS]
        write_leb128(len(columns), data)
        write_leb128(len(block), data)
        for name, column in columns.items():
            data += _heading(name, column.type)
            values = list(map(column.value_of, block))
            if column.type == WORD:
                _write_words(values, data)
            elif code := _STRUCT_CODES.get(column.type):
                data += pack(f"<{len(values)}{code}", *values)
            elif column.type == KEYS:
                data += pack(f"<{len(values)}Q", *accumulate(len(keys) // KEY_BYTES for keys in values))
                data += b"".join(values)
            else:
                _write(column.type, values, data)
    return data


@cache
def _heading(name: str, kind: str) -> bytes:
    data = bytearray()
    _write("String", (name, kind), data)
    return bytes(data)


def _write(kind: str, values: Sequence[Any], data: bytearray) -> None:
    get_from_name(kind).write_column(values, data, _CONTEXT)


def _write_words(values: Sequence[str | None], data: bytearray) -> None:
    """The client's own writer takes no None, and loops over every value in Python."""
    keys = {word: key for key, word in enumerate(dict.fromkeys(values))}
    data += pack("<3Q", _DICTIONARY_VERSION, _OWN_DICTIONARY_WITH_32_BIT_KEYS, len(keys))
    _write("String", [word or "" for word in keys], data)
    data += pack("<Q", len(values))
    data += pack(f"<{len(values)}I", *map(keys.__getitem__, values)) if len(keys) > 1 else bytes(4 * len(values))
