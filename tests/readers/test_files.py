import gzip
import io
import os
import sys
from pathlib import Path

import pytest

from tests.readers.samples import MESSAGES, NOW, REQUEST, encode, event, lines
from toolwitness.readers.files import read_paths


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, data):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(data)
    return name


def read(*paths, **options):
    refusals = []
    records = list(read_paths(paths, now=NOW, refuse=refusals.append, **options))
    return records, [str(refusal) for refusal in refusals]


def test_a_folder_is_read_in_order_without_hidden_or_foreign_files():
    for name in ("z.traj", "b/a.NDJSON", "a.json", ".a.json", ".git/a.json", "notes.txt"):
        write(f"in/{name}", lines(event()))
    write("in/c.jsonl.gz", gzip.compress(lines(event())))
    write("in/package.json", b'{"name": "x"}')
    records, [refusal] = read("in")
    assert [r.source for r in records] == ["in/a.json:1", "in/b/a.NDJSON:1", "in/c.jsonl.gz:1", "in/z.traj:1"]
    assert refusal.startswith("in/package.json: nothing recognised")


def test_reading_goes_on_past_a_missing_path_and_an_empty_folder():
    Path("empty").mkdir()
    records, refusals = read("gone.json", "empty", write("any.name", lines(event())))
    assert len(records) == 1
    assert [refusal.split(" ")[:3] for refusal in sorted(refusals)] == [
        ["empty:", "the", "folder"],
        ["gone.json:", "cannot", "be"],
    ]


def test_gzip_is_recognised_on_standard_input_and_has_no_total(monkeypatch):
    data = gzip.compress(lines(event("a"))) + gzip.compress(lines(event("b")))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    seen = []
    records, refusals = read("-", progress=lambda *step: seen.append(step))
    assert ([record.source for record in records], refusals) == (["stdin:1", "stdin:2"], [])
    assert seen[-1] == (len(data), None)


@pytest.mark.parametrize("damage", [lambda data: data[:-200], lambda data: data[:-8] + bytes(8)])
def test_records_before_the_damage_in_a_gzip_are_read(damage):
    path = write("e.gz", damage(gzip.compress(lines(*map(event, range(2000))))))
    records, [refusal] = read(path)
    assert [record.id for record in records[:1500]] == [str(n) for n in range(1500)]
    assert refusal.startswith("e.gz: the gzip data is damaged")


def test_a_gzip_damaged_from_the_start_is_not_also_called_empty():
    records, [refusal] = read(write("e.gz", b"\x1f\x8bnot gzip at all"))
    assert records == [] and "damaged" in refusal


def test_progress_rises_to_the_size_on_disk_and_times_rise_across_files():
    paths = write("a.json", encode(REQUEST)), write("b.json.gz", gzip.compress(encode(MESSAGES)))
    total, seen = sum(Path(path).stat().st_size for path in paths), []
    records, _ = read(*paths, progress=lambda *step: seen.append(step))
    assert seen == sorted(seen) and seen[-1] == (total, total)
    assert [record.time for record in records] == [NOW, NOW + 1]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_file_name_that_is_not_utf8_gives_a_source_that_is():
    [record], _ = read(write(os.fsdecode(b"caf\xe9.json"), lines(event())))
    assert record.source == "caf\ufffd.json:1"
