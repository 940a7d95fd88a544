"""Where the answers come from: a store, or the API of a `serve`. Both give the API's JSON."""

from collections.abc import Callable, Mapping
from threading import Lock
from typing import Any, NamedTuple, Protocol
from urllib.parse import quote

import requests

from toolwitness.errors import UserError
from toolwitness.events.values import excerpt
from toolwitness.proxies import exempt_if_local, is_private_line
from toolwitness.services.caller import Caller
from toolwitness.services.explaining import explain, read_transcript, repair_for
from toolwitness.services.findings import reviewed_page
from toolwitness.services.problems import list_problems
from toolwitness.services.search import find_conversations
from toolwitness.services.stores import calling
from toolwitness.store.reads.filters import FindingFilter, read_filters

Given = Mapping[str, str]

_SECONDS = 60
_HITS = 50


class Question(NamedTuple):
    path: str  # under /api/v1/
    answer: Callable[[Caller, Given], Any]


class Respondent(Protocol):
    def ask(self, question: Question, given: Given) -> Any:
        """Raises UserError."""


def _wanted(caller: Caller, given: Given) -> FindingFilter:
    return read_filters({name: [value] for name, value in given.items()}, caller.now)


def _problems(caller: Caller, given: Given) -> Any:
    statuses = (given["status"],) if "status" in given else ()
    found = list_problems(caller, _wanted(caller, given), statuses, given["sort"])
    return {"total": len(found), "problems": [each.to_json() for each in found]}


def _findings(caller: Caller, given: Given) -> Any:
    total, page = reviewed_page(caller, _wanted(caller, given), int(given["limit"]), None)
    return {"total": total, "findings": [each.to_json() for each in page]}


def _search(caller: Caller, given: Given) -> Any:
    hits, notice = find_conversations(caller, given.get("q", "").strip(), _wanted(caller, given), _HITS)
    return {"conversations": [hit.to_json() for hit in hits], "notice": notice}


PROBLEMS = Question("problems", _problems)
FINDINGS = Question("findings", _findings)
SEARCH = Question("conversations", _search)
EXPLANATION = Question("findings/{id}/explanation", lambda caller, given: explain(caller, given["id"]))
REPAIR = Question("findings/{id}/repair", lambda caller, given: repair_for(caller, given["id"]))
TRANSCRIPT = Question(
    "transcript", lambda caller, given: read_transcript(caller, given["conversation"], int(given["from"]))
)


class LocalStore:
    """Opened for each question, so that a `serve` or an import can have it in between."""

    def __init__(self, location: str) -> None:
        self._location, self._one_at_a_time = location, Lock()

    def ask(self, question: Question, given: Given) -> Any:
        with self._one_at_a_time, calling(self._location) as caller:
            return question.answer(caller, given)


class RemoteServe:
    """With the rights of whoever's token it is."""

    def __init__(self, site: str, token: str | None) -> None:
        if not is_private_line(site):
            raise UserError("--url must begin with https://, or with http:// for this machine.")
        exempt_if_local(site)
        self._site, self._headers = site.rstrip("/"), {"Authorization": f"Bearer {token}"} if token else {}

    def ask(self, question: Question, given: Given) -> Any:
        url = f"{self._site}/api/v1/{question.path.format(id=quote(given.get('id', ''), safe=''))}"
        query = {name: value for name, value in given.items() if name != "id"}
        try:
            answer = requests.get(url, query, headers=self._headers, timeout=_SECONDS, allow_redirects=False)
            body = answer.json()
        except requests.RequestException as error:
            raise UserError(f"{self._site} did not answer as a toolwitness does ({type(error).__name__}).") from None
        if answer.status_code != 200:
            hint = " Set TOOLWITNESS_API_KEY where this server is started." * (answer.status_code == 401)
            raise UserError(excerpt(str(body.get("error") if isinstance(body, dict) else body), 1000) + hint)
        return body
