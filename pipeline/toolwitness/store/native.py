"""ClickHouse's Native format, which it reads three times as fast as rows, and in which bytes pass untouched."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, islice
from struct import pack
from typing import Any

from clickhouse_connect.datatypes.registry import get_from_name
from clickhouse_connect.driver.common import write_leb128
from clickhouse_connect.driver.insert import InsertContext

WORD = "LowCardinality(String)"  # None is written as ""
MICROS = "DateTime64(6, 'UTC')"  # given as microseconds

_BLOCK_ROWS = 2000  # each column is a pass over them, so they should stay in the processor's cache
_CONTEXT = InsertContext("", (), ())
_DICTIONARY_VERSION = 1
_OWN_DICTIONARY_WITH_32_BIT_KEYS = 0x602


def encode(types: Mapping[str, str], rows: Iterable[Sequence[Any]]) -> bytearray:
    """`types` has each column's name and ClickHouse type, in the order of a row's values."""
    cells, data = chain.from_iterable(rows), bytearray()
    while block := list(islice(cells, _BLOCK_ROWS * len(types))):
        write_leb128(len(types), data)
        write_leb128(len(block) // len(types), data)
        for number, (name, kind) in enumerate(types.items()):
            _write("String", (name, kind), data)
            values = block[number :: len(types)]
            if kind == WORD:
                _write_words(values, data)
            else:
                _write(kind, values, data)
    return data


def _write(kind: str, values: Sequence[Any], data: bytearray) -> None:
    get_from_name(kind).write_column(values, data, _CONTEXT)


def _write_words(values: Sequence[str | None], data: bytearray) -> None:
    """The client's own writer takes no None, and loops over every value in Python."""
    keys = {word: key for key, word in enumerate(dict.fromkeys(values))}
    data += pack("<3Q", _DICTIONARY_VERSION, _OWN_DICTIONARY_WITH_32_BIT_KEYS, len(keys))
    _write("String", [word or "" for word in keys], data)
    data += pack("<Q", len(values))
    data += pack(f"<{len(values)}I", *map(keys.__getitem__, values)) if len(keys) > 1 else bytes(4 * len(values))
