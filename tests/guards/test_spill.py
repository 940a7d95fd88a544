import json
from pathlib import Path

import pytest

from toolwitness.guards.fitting import ToolOutput, fit_round

ROWS = list(range(3000))


def notice(folder, call_id="c", content=ROWS, **options):
    return fit_round([ToolOutput(call_id, "t", content)], cap=2000, spill=folder, **options)[0].notice


@pytest.mark.parametrize("call_id", ["c", "../up", "a/b\\c", "", "..", "\0\ud83d", "긴" * 900])
def test_the_whole_result_is_written_inside_the_folder(tmp_path, call_id):
    told = notice(tmp_path / "spill", call_id, can_read_files=True)
    (file,) = (path for path in tmp_path.rglob("result-*") if path.is_file())
    assert (file.parent, json.loads(file.read_bytes())) == (tmp_path / "spill", ROWS)
    assert told["spill"] == {"path": str(file), "rows": 3000, "bytes": file.stat().st_size}
    assert told["next_action"] == "read_file"


def test_a_call_id_used_again_overwrites_nothing(tmp_path):
    first, _ = notice(tmp_path), notice(tmp_path, content=ROWS[1:])
    assert json.loads(Path(first["spill"]["path"]).read_bytes()) == ROWS


def test_only_results_over_1000_characters_are_written(tmp_path):
    notice(tmp_path, content="x" * 1000)
    notice(tmp_path, content="y" * 1001)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["y" * 1001]


def test_the_model_is_not_sent_to_a_file_that_it_cannot_read(tmp_path, caplog):
    assert notice(tmp_path)["next_action"] == "narrow_query"
    (tmp_path / "file").touch()
    assert notice(tmp_path / "file", can_read_files=True)["next_action"] == "narrow_query"
    assert "could not be spilled" in caplog.text
