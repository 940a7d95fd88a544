"""What a decision did, told once on the page that follows it.

It travels in a cookie, because an address would tell it again to whoever reloads or shares the page.
"""

import re
from typing import NamedTuple

from aiohttp import web

from toolwitness.findings.review import DECISIONS
from toolwitness.web.auth.sessions import set_cookie

_COOKIE = "toolwitness_confirmation"
_SECONDS = 300
_MOST_NAMED = 20  # a cookie holds 4 KB
_CONFIRMATION = re.compile(rf"({'|'.join(DECISIONS)}):([0-9]{{1,6}}):([0-9a-f]{{32}}):([0-9]{{1,6}}):([0-9a-f.]*)")


class Confirmation(NamedTuple):
    decision: str
    recorded: int
    first_id: str
    skipped: int
    skipped_ids: list[str]


def leave_confirmation(request: web.Request, decision: str, recorded: list[str], skipped: list[str]) -> None:
    value = f"{decision}:{len(recorded)}:{recorded[0]}:{len(skipped)}:{'.'.join(skipped[:_MOST_NAMED])}"
    set_cookie(request, _COOKIE, value, _SECONDS)


def take_confirmation(request: web.Request) -> Confirmation | None:
    if not (found := _CONFIRMATION.fullmatch(request.cookies.get(_COOKIE, ""))):
        return None
    set_cookie(request, _COOKIE, "", 0)
    return Confirmation(found[1], int(found[2]), found[3], int(found[4]), re.findall("[0-9a-f]{32}", found[5]))
