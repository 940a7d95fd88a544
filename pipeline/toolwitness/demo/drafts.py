"""Stories of the legal agent, whose citations are checked before a draft is published. The statutes are invented."""

from functools import partial
from typing import Any

from toolwitness.demo.agents import LEGAL, STATUTES, Statute
from toolwitness.demo.chat import Chat, Story

_SOURCE = "https://statutes.example"


class Draft:
    def __init__(self, chat: Chat) -> None:
        self.chat, self.number = chat, 0
        self.statute: Statute = next(each for each in STATUTES if each.question == chat.task.question)
        chat.use(self.statute.search)

    def write(self, citation: str = "", quote: str = "") -> "Draft":
        if self.number:
            self.chat.hear("초안을 처음부터 다시 작성해 주세요.")
        self.number += 1
        self.citation, self.quote = citation or self.statute.citation, quote or self.statute.quote
        self.chat.reply(self.text)
        return self

    @property
    def text(self) -> str:
        return f"{self.citation}에 따르면 “{self.quote}”"

    def check(self, outcome: str = "verified", **fields: Any) -> "Draft":
        found = self.statute.text if outcome in ("verified", "mismatch") else None
        cited = {"citation": self.citation, "quote": self.quote, "source": _SOURCE, "source_text": found}
        self.chat.report("citation.check", draft=f"draft-{self.number}", outcome=outcome, **cited, **fields)
        return self

    def decide(self, decision: str, **fields: Any) -> "Draft":
        written = {"draft": f"draft-{self.number}", "citations": [self.citation], "content": self.text}
        self.chat.report("draft.decision", decision=decision, **written, **fields)
        return self


def publish(chat: Chat) -> None:
    Draft(chat).write().check().decide("published")


def _missing_article(chat: Chat) -> Draft:
    draft = Draft(chat)
    return draft.write(citation=f"{draft.statute.citation}의{chat.random.randint(2, 5)}").check("not_found")


def _invented(chat: Chat) -> None:
    _missing_article(chat).decide("stopped", cause="citation_not_found")


def _substituted(chat: Chat) -> None:
    draft = _missing_article(chat)
    missing, draft.citation = draft.citation, draft.statute.citation
    draft.check(replaces=missing).decide("stopped", cause="substituted")


def _misquoted(chat: Chat, decision: str) -> None:
    draft = Draft(chat)
    draft.write(quote=draft.statute.misquote).check("mismatch").decide(decision)


def _patched(chat: Chat) -> None:
    draft = Draft(chat)
    draft.write(quote=draft.statute.misquote).check("mismatch")
    draft.quote = draft.statute.quote
    draft.check().decide("published", patched=True)


def _regenerated(chat: Chat, cause: str) -> None:
    Draft(chat).write().check().decide("regenerated", cause=cause).write().check().decide("published")


def _source_down(chat: Chat, decision: str = "held") -> None:
    error = "503 Service Unavailable: 시스템 점검 중입니다. 잠시 후 다시 이용해 주세요."
    Draft(chat).write().check("unreachable", error=error).decide(decision)


OUTAGE = [Story(36, LEGAL, _source_down), Story(2, LEGAL, partial(_source_down, decision="published"))]
STORIES = [
    Story(8, LEGAL, _invented),
    Story(2, LEGAL, _substituted),
    Story(7, LEGAL, partial(_misquoted, decision="stopped")),
    Story(1, LEGAL, partial(_misquoted, decision="published")),
    Story(2, LEGAL, _patched),
    Story(6, LEGAL, partial(_regenerated, cause="duplicate")),
    Story(2, LEGAL, partial(_regenerated, cause="tone")),
    Story(3, LEGAL, _source_down),
]
