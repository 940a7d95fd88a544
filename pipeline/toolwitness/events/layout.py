"""Where an original holds the messages of its history."""

from collections.abc import Callable
from typing import NamedTuple


class MessageLayout(NamedTuple):
    start: int
    end: int
    separator: bytes
    text_of: Callable[[int], bytes]  # given a message's index
    digests: list[bytes]
    parsed_bytes: int  # how much of the original had to be parsed, since the other messages were known
