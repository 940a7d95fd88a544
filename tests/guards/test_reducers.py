import json

from toolwitness.guards.fitting import ToolOutput, fit_round
from toolwitness.guards.reducers import sql_rows

TABLE = {"rows": [[number, "x" * 30] for number in range(500)], "truncated": False, "query": "q" * 201}


def shown(content, reducer=None, cap=10_000, **fields):
    result = ToolOutput("c", "t", content, **fields)
    return json.loads(fit_round([result], cap=cap, count_tokens=len, reducers={"t": reducer})[0].content)


def test_sql_rows_keeps_80_and_leaves_the_sources_flag_alone():
    got = shown(TABLE, sql_rows, source_truncated=False)
    assert got["result"] == TABLE | {"rows": TABLE["rows"][:80], "rows_shown": 80, "rows_left_out": 420}
    assert got["source_truncated"] is False


def test_a_skeleton_follows_a_preview_that_does_not_fit():
    got = shown(TABLE, sql_rows, cap=1000)
    assert (got["notice"]["level"], got["result"]["rows_left_out"]) == ("skeleton", 499)


def test_a_shape_that_the_reducer_does_not_know_is_cut_by_shape():
    assert shown("x" * 20_000, sql_rows)["result"].lstrip("x") == "… [cut from 20000 characters]"


def test_a_cut_list_says_its_total_and_the_fields_after_it_stay():
    got = shown(TABLE)["result"]
    *rows, note = got["rows"]
    assert (note, got["truncated"]) == ({"…": {"total": 500, "kept": len(rows)}}, False)
    assert rows == TABLE["rows"][: len(rows)]


def test_a_reducer_that_raises_leaves_short_values_and_cannot_change_the_input():
    def broken(value, level):
        value.clear()
        raise KeyError(level)

    got = shown(TABLE, broken)
    assert (got["notice"]["level"], got["result"]["$.truncated"], len(TABLE)) == ("stripped", False, 3)
    assert "$.query" not in got["result"]
    assert got["original_chars"] == len(json.dumps(TABLE, separators=(",", ":")))


def test_a_reducer_that_does_not_shrink_is_not_trusted():
    assert shown(TABLE, lambda value, level: value)["notice"]["level"] == "stripped"


def test_long_ids_are_not_rounded():
    assert shown([2**70 + 1] * 1000)["result"][0] == 2**70 + 1
