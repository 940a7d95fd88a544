"""Suggested caps, from the stored reviews."""

from dataclasses import replace

from toolwitness.findings.caps import CapSuggestion, suggest_caps
from toolwitness.services.caller import Caller
from toolwitness.store.reads.filters import FindingFilter
from toolwitness.store.reads.findings import select_findings

FIXED_FILTERS = ("verdict", "check", "review", "outcome", "generic")  # these cannot be chosen


def select_caps(caller: Caller, wanted: FindingFilter) -> list[CapSuggestion]:
    database = caller.database
    blocks = replace(wanted, verdicts=["blocked"], checks=["size"])
    correct = list(select_findings(database, replace(blocks, reviews=["correct"])))
    return suggest_caps(correct, select_findings(database, replace(blocks, reviews=["incorrect"])))
