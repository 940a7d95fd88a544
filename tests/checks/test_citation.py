from unicodedata import normalize

import pytest

from tests.builders import citation, decision, judge, only


@pytest.mark.parametrize(
    ("check", "reason"),
    [
        (citation(), "verified"),
        (citation(quote=normalize("NFD", "항만  시설"), source_text="모든 항만\n시설은"), "verified"),
        (citation(quote="must not moor", source_text="must moor"), "quote_mismatch"),
        (citation("mismatch"), "quote_mismatch"),
        (citation("not_found"), "citation_not_found"),
        (citation("not_found", error="timeout"), "source_unreachable"),
        (citation("verified", error="timeout"), "source_unreachable"),
        (citation(replaces="Harbour Act s. 3"), "substituted"),
    ],
)
def test_a_citation_is_judged_by_what_was_recorded(check, reason):
    assert only(judge(check), "citation").reason == reason


@pytest.mark.parametrize(
    ("later", "enforced", "resolved"),
    [
        ([], None, False),
        ([decision("stopped")], True, False),
        ([decision("published", draft="d2")], None, False),
        ([decision("held"), decision("published")], False, False),
        ([citation(), decision("published")], True, True),
        ([decision("published"), citation()], False, True),
        ([citation(draft="d2")], None, False),
    ],
)
def test_a_block_follows_its_draft(later, enforced, resolved):
    block = judge(citation("not_found"), *later)[0]
    assert (block.enforced, block.resolved) == (enforced, resolved)
