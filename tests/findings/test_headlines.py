from toolwitness.findings.catalogue import REASONS
from toolwitness.findings.catalogue.headlines import HEADLINES


def test_every_fault_can_be_said_in_words():
    assert HEADLINES.keys() == {reason for (_, reason), entry in REASONS.items() if entry.verdict != "passed"}
