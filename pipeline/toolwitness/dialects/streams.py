"""What the dialects' streams have in common."""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from toolwitness.dialects.fields import Json, decoded, objects

_SSE_START = r"\s*(?:data:|event:|id:|retry:|:)"


class Stream(NamedTuple):
    chunks: list[Json]
    done: bool  # it ended with [DONE]


@dataclass(slots=True)
class OpenBlock:
    """A block that arrives in pieces."""

    start: Json
    pieces: list[str] = field(default_factory=list)
    closed: bool = False

    @property
    def text(self) -> str:
        return "".join(self.pieces)


def read_stream(response: Any) -> Stream | None:
    """The chunks of server-sent events, of JSON Lines or of a list; None if it is none of them."""
    if isinstance(response, list):
        return Stream([chunk for _, chunk in objects(response)], False)
    if not isinstance(response, str):
        return None
    text = response.removeprefix("\ufeff")
    # Not splitlines(): JSON text may hold U+2028 and the like unescaped.
    lines = text.replace("\r\n", "\n").split("\n")
    if re.match(_SSE_START, text):
        return _events(lines)
    chunks = [chunk for _, chunk in objects([decoded(line) for line in lines])] if text.startswith("{") else []
    return Stream(chunks, False) if chunks else None


def _events(lines: list[str]) -> Stream:
    chunks: list[Json] = []
    name, done = "", False
    unfinished: list[str] = []  # an event's data may run over several lines
    for line in (*lines, ""):
        data: Any = None
        if line.startswith("data:"):
            data = decoded(line[5:].strip())
            if data == "[DONE]":
                done, data = True, None
            elif unfinished or not isinstance(data, dict):
                unfinished.append(line[5:])
                data = None
        elif line.startswith("event:"):
            name = line[6:].strip()
        elif not line and unfinished:
            data, unfinished = decoded("\n".join(unfinished)), []
        if isinstance(data, dict):
            chunks.append(_named(data, name))
        elif data and name == "error":
            chunks.append({"error": data})
        if not line:
            name = ""
    return Stream(chunks, done)


def _named(data: Json, name: str) -> Json:
    """Wrap a chunk in its event's name where only that name gives its type, as Bedrock's SDK does."""
    if name == "error" and "error" not in data:
        return {"error": data}
    if name.startswith(("messageSt", "contentBlock")) or name == "metadata" or name.endswith("Exception"):
        return data if name in data else {name: data}
    return data
