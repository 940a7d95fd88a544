"""The notes that frameworks leave in a result that they cut for its size.

Many source files and docs hold these words, so each marker counts only where its producer puts it.
Markers of results that were cleared for their age say nothing about size, and are not here.
"""

import re
from functools import cache
from typing import NamedTuple

from toolwitness.dialects.fields import decoded, mapping, word


class Marker(NamedTuple):
    producer: str
    text: str
    tokens: int | None  # the original's count, if the marker states it


_N = r"\d[\d,.]{0,19}"
_TOKENS = rf"(?P<tokens>{_N})"
_ERROR = r"(?:<tool_use_error>)?(?:Error: )?"
_EDGE = 600  # characters at either end in which a header or a footer stands

_OPENERS = ("<persisted-", "<tool_use_e", "Error: ", "Output too", "Tool result", "File content", "result (", "MCP ")
_AT_START = (
    ("claude-code", r"(?:<persisted-output>\s*)?Output too large \([\d.,]+ ?[KMG]?B\)\. Full output saved to"),
    ("claude-code", rf"{_ERROR}result \({_N} characters[^)\n]*\) exceeds maximum allowed tokens"),
    ("claude-code", rf'{_ERROR}(?:File content|MCP tool "[^"\n]*" response) \({_TOKENS} tokens\) exceeds maximum'),
    ("claude-code", rf"{_ERROR}File content \([\d.,]+ ?[KMG]?B\) exceeds maximum allowed size"),
    ("copilot-cli", r"Output too large to read at once \([\d.,]+ ?[KMG]?B\)\. Saved to"),
    ("deepagents", r"Tool result too large, the result of this tool call"),
    ("gemini-cli", rf"Output too large\. Showing first {_N} and last {_N} characters"),
    ("codex", r"Truncated tool output:"),
)
_HEADER_LINES = (
    ("codex", rf"Warning: truncated output \(original token count: {_TOKENS}\)"),
    ("codex", rf"Total output lines: {_N}"),
)
_AT_END = (
    ("claude-code", rf"\[OUTPUT TRUNCATED - exceeded {_N} token limit\](?:\s+The tool output was truncated.*)?"),
    ("claude-code", r"\(Results are truncated\.[^\n]{0,200}\)"),
    ("copilot-cli", r"\[Output truncated\. Use view_range=[^\n]{0,300}\]"),
    ("langchain", rf"\.\.\. Output truncated at {_N} (?:lines|bytes) \(observed {_N}\)\.(?:\s+Exit code: -?\d+)?"),
    ("deepagents", r"\[Output was truncated due to[^\]]*\]"),
    ("deepagents", r"(?:\.\.\. )?\[results truncated, try being more specific[^\]]*\]"),
)
_WHOLE_LINES = (
    ("claude-code", rf"\.\.\. \[{_N} characters truncated\] \.\.\."),
    ("copilot-cli", rf"<output too long - dropped {_N} (?:characters|lines) from the (?:middle|end|start|beginning)>"),
    ("deepagents", rf"\.\.\. \[{_N} lines truncated\] \.\.\."),
    ("gemini-cli", rf"\.\.\. \[{_N} characters omitted\] \.\.\."),
    ("opencode", rf"\.\.\.{_N} (?:bytes|lines) truncated\.\.\."),
    ("opencode", r"The tool call succeeded but the output was truncated\..{0,300}"),
    ("smolagents", rf"(?:\.+_)?This content has been truncated to stay below {_N} characters(?:_\.\.\.)?"),
    ("openai-agents", rf"…{_N} (?:tokens|chars) truncated…"),
)
_IN_THE_MIDDLE = rf"(?<![\"'`])…{_N} (?:tokens|chars) truncated…"
_WRAPPERS = ("output", "result", "content")


def find_marker(text: str) -> Marker | None:
    if (
        "runcated" in text
        or ("]" in text and "s omitted]" in text)  # one character is found far faster
        or ("<" in text and "<output too long" in text)
        or "Total output lines: " in text[:_EDGE]
        or text.endswith(("token limit]", "token limit]\n"))
    ):
        return _search(_unwrapped(text))
    return _first(_AT_START, r"\A({})", text[:_EDGE]) if text.startswith(_OPENERS) else None


def _search(text: str) -> Marker | None:
    return (
        _first(_AT_START, r"\A({})", text[:_EDGE])
        or _first(_HEADER_LINES, r"(?m)^({})\r?$", text[:_EDGE])
        or _first(_AT_END, r"(?:\A|\n)({})\s*\Z", text[-_EDGE:])
        or _first(_WHOLE_LINES, r"\n({})\r?\n", f"\n{text}\n")
        or _in_the_middle(text)
    )


def _unwrapped(text: str) -> str:
    """Gemini's results, and Codex's older ones, hold the tool's text in a field of an object."""
    for key in _WRAPPERS:
        if text.startswith(f'{{"{key}":'):
            return word(mapping(decoded(text)).get(key)) or text
    return text


@cache
def _compiled(table: tuple[tuple[str, str], ...], anchoring: str) -> list[tuple[str, re.Pattern[str]]]:
    return [(producer, re.compile(anchoring.format(pattern))) for producer, pattern in table]


def _first(table: tuple[tuple[str, str], ...], anchoring: str, text: str) -> Marker | None:
    for producer, pattern in _compiled(table, anchoring):
        if found := pattern.search(text):
            stated = found.groupdict().get("tokens")
            return Marker(producer, found[1].strip(), int(re.sub("[,.]", "", stated)) if stated else None)
    return None


def _in_the_middle(text: str) -> Marker | None:
    """Find the marker that sits inside a line. It counts only with about as many bytes before it as after it."""
    if len(text) < _EDGE or " truncated…" not in text or not (found := re.search(_IN_THE_MIDDLE, text)):
        return None
    before, after = (len(half.encode(errors="replace")) for half in (text[: found.start()], text[found.end() :]))
    return Marker("openai-agents", found[0], None) if abs(before - after) <= 16 + before // 50 else None
