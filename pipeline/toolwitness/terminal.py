"""Everything that the commands print goes through here, so that an agent's text stays text."""

import codecs
import os
import re
import sys
from collections.abc import Iterable
from typing import Any

import click
import orjson

# Controls other than tab and newline; what reorders or breaks a line unseen; and halves of surrogate pairs.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def styled(text: str, **style: Any) -> str:
    """Make one line of any text safe to print; on a terminal, also give it a style of click's."""
    line = escaped(text).replace("\n", "\\n").replace("\t", "\\t")
    in_colour = style and sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    return click.style(line, **style) if in_colour else line


def say(*parts: str) -> None:
    """Print one line. Every part that holds outside text must come from `styled`."""
    sys.stdout.buffer.write(f"{'  '.join(parts).rstrip()}\n".encode())


def warn(message: str) -> None:
    sys.stdout.flush()
    print(styled(message), file=sys.stderr)  # not click.echo, which would write past a progress bar


def write_bytes(chunks: Iterable[bytes]) -> None:
    """Exactly, to a file or pipe. A terminal gets controls as the escapes that JSON uses."""
    if sys.stdout.isatty():
        chunks = (escaped(text).encode() for text in codecs.iterdecode(chunks, "utf-8", "replace"))
    sys.stdout.buffer.writelines(chunks)


def write_json_lines(values: Iterable[object]) -> None:
    write_bytes(orjson.dumps(value, option=orjson.OPT_APPEND_NEWLINE) for value in values)


def escaped(text: str) -> str:
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
