import re
from pathlib import Path

import pytest

from tests.docs.demo_store import demo_store

PAGE = (Path(__file__).parents[2] / "docs/reference/sql.md").read_text(encoding="utf-8")
COOKBOOK = dict(re.findall(r"### (.+)\n\n```sql\n([^`]*(?:`\w+`[^`]*)*)```", PAGE))
VIEWS = (
    "FROM system.tables WHERE database = currentDatabase() AND engine = 'View' AND NOT startsWith(comment, 'Internal')"
)


@pytest.fixture(scope="module")
def demo(engine_folder):
    with demo_store(engine_folder) as week:
        yield week.database


def test_the_cookbook_has_a_dozen_questions_that_need_no_internals():
    assert len(COOKBOOK) == PAGE.count("```sql") >= 12
    assert not re.search("FINAL|JSON|stored_", "".join(COOKBOOK.values()))


@pytest.mark.parametrize("question", COOKBOOK)
def test_each_question_has_an_answer_on_the_demo_week(demo, question):
    assert list(demo.rows(COOKBOOK[question]))


def test_every_view_is_listed_with_its_columns(demo):
    shared = re.search(r"begins with its finding's (.+?) ends with (.+?)\. ", PAGE, re.S).groups()
    first, last = (re.findall(r"`(\w+)`", names) for names in shared)
    listed = {}
    for heading, rows in re.findall(r"\| View \| .+ \| (.+) \|\n((?:\|.*\n)+)", PAGE):
        for view, columns in re.findall(r"^\| `(\w+)` \| .+ \| (.+) \|$", rows, re.M):
            own = re.findall(r"`(\w+)`", columns)
            listed[view] = first + own + last if heading == "Further columns" else own
    actual = {}
    query = f"""SELECT table, name FROM system.columns
        WHERE database = currentDatabase() AND table IN (SELECT name {VIEWS}) ORDER BY position"""
    for view, column in demo.rows(query):
        actual.setdefault(view, []).append(column)
    assert listed == actual


def test_every_view_has_a_comment_and_only_two_read_originals(demo):
    views = list(demo.rows(f"SELECT name, comment, as_select {VIEWS}"))
    assert all(comment for _, comment, _ in views)
    assert {name for name, _, query in views if re.search(r"(FROM|JOIN) \S*events\b", query)} == {"events", "messages"}
