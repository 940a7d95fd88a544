from docs import generate
from toolwitness.findings.catalogue import REASONS


def test_the_checks_page_is_what_the_catalogue_gives():
    assert generate.PAGE.read_text(encoding="utf-8") == generate.page(), "run: python docs/generate.py"


def test_whatever_did_not_pass_says_what_to_do():
    assert [key for key, entry in REASONS.items() if (entry.verdict == "passed") == bool(entry.action)] == []
