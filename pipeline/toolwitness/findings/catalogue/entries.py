"""The shape of the catalogue's entries."""

from typing import NamedTuple

from toolwitness.events.models import Verdict


class Reason(NamedTuple):
    verdict: Verdict
    explanation: str
    action: str = ""
    retry: str = ""  # whether sending the same thing again can help
    provider_rule: bool = False  # blocks only where this provider is known to refuse it


class Check(NamedTuple):
    judges: str
    reasons: dict[str, Reason]  # where several apply, the first one is the finding's


SAME_HISTORY = "Retrying cannot help: the fault is in the history, and every retry sends it again."
SAME_REQUEST = "Retrying cannot help: the same request gets the same answer."


def blocked(explanation: str, action: str, retry: str = "", *, provider_rule: bool = False) -> Reason:
    return Reason("blocked", explanation, action, retry, provider_rule)


def unobservable(explanation: str, action: str, retry: str = "") -> Reason:
    return Reason("unobservable", explanation, action, retry)


def passed(explanation: str) -> Reason:
    return Reason("passed", explanation)
