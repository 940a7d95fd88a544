import pytest

from tests.guards.trail import Trail
from toolwitness.guards import check_fallbacks


@pytest.mark.parametrize(
    ("allowed", "reasons"),
    [(["spare-*"], ["fallback_not_allowed"]), ([], []), (None, ["allow_list_unknown"] * 2)],
)
def test_fallbacks_are_judged_as_the_pipeline_judges_them(allowed, reasons, tmp_path):
    trail = Trail(tmp_path)
    with trail.recording() as recorder:
        checked = check_fallbacks([{"main": ["spare-eu"]}, {"main": ["cheap"]}], allowed, key="k", recorder=recorder)
    assert [each.reason for each in checked.problems] == reasons
    found = {each.message for each in trail.findings() if each.verdict != "passed"}
    assert {each.message for each in checked.problems} == found


def test_one_name_in_place_of_a_list_is_refused():
    with pytest.raises(TypeError, match="as a list"):
        check_fallbacks({"main": "spare"}, [])
