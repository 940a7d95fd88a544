"""Scenarios of the legal agent, whose citations are checked before a draft is published. The statutes are invented."""

from functools import partial
from typing import Any

from toolwitness.demo.agents import LEGAL, STATUTES, Statute
from toolwitness.demo.chat import Chat, Scenario

_SOURCE = "https://statutes.example"


class DemoDraft:
    def __init__(self, chat: Chat) -> None:
        self.chat, self.number = chat, 0
        self.statute: Statute = next(each for each in STATUTES if each.question == chat.task.question)
        chat.use(self.statute.search)

    def write(self, citation: str = "", quote: str = "") -> "DemoDraft":
        if self.number:
            self.chat.add_user_parts("초안을 처음부터 다시 작성해 주세요.")
        self.number += 1
        self.citation, self.quote = citation or self.statute.citation, quote or self.statute.quote
        self.chat.reply(self.text)
        return self

    @property
    def text(self) -> str:
        return f"{self.citation}에 따르면 “{self.quote}”"

    def check(self, outcome: str = "verified", **fields: Any) -> "DemoDraft":
        found = self.statute.text if outcome in ("verified", "mismatch") else None
        cited = {"citation": self.citation, "quote": self.quote, "source": _SOURCE, "source_text": found}
        self.chat.report("citation.check", draft=f"draft-{self.number}", outcome=outcome, **cited, **fields)
        return self

    def decide(self, decision: str, **fields: Any) -> "DemoDraft":
        written = {"draft": f"draft-{self.number}", "citations": [self.citation], "content": self.text}
        self.chat.report("draft.decision", decision=decision, **written, **fields)
        return self


def publish(chat: Chat) -> None:
    DemoDraft(chat).write().check().decide("published")


def _missing_article(chat: Chat) -> DemoDraft:
    draft = DemoDraft(chat)
    return draft.write(citation=f"{draft.statute.citation}의{chat.random.randint(2, 5)}").check("not_found")


def _invented(chat: Chat) -> None:
    _missing_article(chat).decide("stopped", cause="citation_not_found")


def _substituted(chat: Chat) -> None:
    draft = _missing_article(chat)
    missing, draft.citation = draft.citation, draft.statute.citation
    draft.check(replaces=missing).decide("stopped", cause="substituted")


def _misquoted(chat: Chat, decision: str) -> None:
    draft = DemoDraft(chat)
    draft.write(quote=draft.statute.misquote).check("mismatch").decide(decision)


def _patched(chat: Chat) -> None:
    draft = DemoDraft(chat)
    draft.write(quote=draft.statute.misquote).check("mismatch")
    draft.quote = draft.statute.quote
    draft.check().decide("published", patched=True)


def _regenerated(chat: Chat, cause: str) -> None:
    DemoDraft(chat).write().check().decide("regenerated", cause=cause).write().check().decide("published")


def _source_down(chat: Chat, decision: str = "held") -> None:
    error = "503 Service Unavailable: 시스템 점검 중입니다. 잠시 후 다시 이용해 주세요."
    DemoDraft(chat).write().check("unreachable", error=error).decide(decision)


OUTAGE = [Scenario(36, LEGAL, _source_down), Scenario(2, LEGAL, partial(_source_down, decision="published"))]
SCENARIOS = [
    Scenario(8, LEGAL, _invented),
    Scenario(2, LEGAL, _substituted),
    Scenario(7, LEGAL, partial(_misquoted, decision="stopped")),
    Scenario(1, LEGAL, partial(_misquoted, decision="published")),
    Scenario(2, LEGAL, _patched),
    Scenario(6, LEGAL, partial(_regenerated, cause="duplicate")),
    Scenario(2, LEGAL, partial(_regenerated, cause="tone")),
    Scenario(3, LEGAL, _source_down),
]
