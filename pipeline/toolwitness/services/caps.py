"""Suggested caps, from the stored reviews."""

from dataclasses import replace

from toolwitness.findings.caps import CapSuggestion, suggest_caps
from toolwitness.store.engine.database import Database
from toolwitness.store.reads.findings import FindingFilter, select_findings

FIXED_FILTERS = ("verdict", "check", "review", "outcome", "generic")  # these cannot be chosen


def select_caps(database: Database, wanted: FindingFilter) -> list[CapSuggestion]:
    blocks = replace(wanted, verdicts=["blocked"], checks=["size"])
    correct = list(select_findings(database, replace(blocks, reviews=["correct"])))
    return suggest_caps(correct, select_findings(database, replace(blocks, reviews=["incorrect"])))
