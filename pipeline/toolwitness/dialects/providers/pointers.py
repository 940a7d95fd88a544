"""What an error's text points at in a history, and which known fault it describes."""

import re
from typing import NamedTuple

from toolwitness.dialects.providers.refusals import normalised
from toolwitness.dialects.shape import Path

_MOST_IDS = 200
_PATH = re.compile(
    r"(?<![\w/-])(messages|contents|input)((?:(?:\.?\[\d{1,6}\]|[./]\d{1,6}\b)(?:[./][A-Za-z_]+)*){1,6})"
)
_TOOL_PATH = re.compile(r"\btools[.\[](\d{1,6})\b")
_STEP = re.compile(r"\d+|[A-Za-z_]+")
_INDEX = re.compile(
    r"(?i)\bmessages? (?:at )?(?:index|position) (\d{1,6})"
    r"|\b(?:message|item)\b[^.]{0,60}?\bat (?:index|position) (\d{1,6})"
    r"|\bmessage #?(\d{1,6})\b(?! tokens)"
)
_WORD = re.compile(r"[\w][\w.:|-]*\w")
# Where an error lists ids. Any other word counts as an id only if the conversation has such a call.
_LISTED = re.compile(
    r"(?i)(?:immediately after|response messages|tool_result`? blocks|for the following ids|with call_id|"
    r"(?:function|tool|computer|shell|patch) calls?(?: ids?)?)[:\s(\['\"`]+((?:[\w.:|-]*\w['\"`]?,? ?['\"`]?)+)"
)
_ID_LIKE = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w.:|-]{4,}|(?:call|toolu|tooluse)_\w{6,}")

# Tried in order.
_KNOWN_FAULTS = (
    (
        "duplicate_result",
        r"single result|"
        r"(?:duplicate|multiple) (?:\w+ ){0,3}'?(?:tool_call_id|tool_result|\w*call_output)",
    ),
    ("duplicate_call_id", r"ids? must be unique|duplicate (?:\w+ ){0,2}ids?\b"),
    (
        "orphan_result",
        r"unexpected '?tool_use_id|no (?:\w+ ){0,2}call found|must be a response to|not found in 'tool_calls"
        r"|unexpected tool call id|exceeds the number of tooluse",
    ),
    (
        "missing_result",
        r"without '?tool_result|no tool output found|must be followed by tool|did not have response|expected toolresult"
        r"|tool results? (?:is|are) missing|missing tool (?:results?|responses?)"
        r"|(?:not|n't) have a corresponding toolmessage",
    ),
)


class Pointers(NamedTuple):
    paths: tuple[Path, ...]  # each begins with a history's key and an index; "" stands for whichever key it has
    words: tuple[str, ...]  # any of which may be the id of a call or an item
    listed: tuple[str, ...]  # the words that stand where such errors list call ids
    reason: str | None  # the pairing fault that it describes


def pointers_in(error: str) -> Pointers:
    primary = re.split("(?i)also failed:|error doing the fallback", error, maxsplit=1)[0].replace("\\n", " ")
    paths: list[Path] = [
        (key, *(int(step) if step.isdigit() else step for step in _STEP.findall(steps)))
        for key, steps in _PATH.findall(primary)
    ]
    paths += [("", int("".join(digits))) for digits in _INDEX.findall(primary)]
    listed = [word for group in _LISTED.findall(primary) for word in _WORD.findall(group) if _ID_LIKE.fullmatch(word)]
    said = normalised(primary)
    return Pointers(
        paths=tuple(paths),
        words=tuple(
            dict.fromkeys(word for word in _WORD.findall(primary) if not word.isalpha() and not word.isdigit())
        )[:_MOST_IDS],
        listed=tuple(dict.fromkeys(word for word in listed if not _PATH.match(word)))[:_MOST_IDS],
        reason=next((reason for reason, pattern in _KNOWN_FAULTS if re.search(pattern, said)), None),
    )


def tool_named_in(error: str) -> Path | None:
    found = _TOOL_PATH.search(error)
    return ("tools", int(found[1])) if found else None
