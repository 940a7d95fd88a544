import json
from pathlib import Path

import pytest

from tests import builders as b
from tests.cli.invoke import run, run_json, write
from tests.readers.logs.writing import calls, prompt, says
from tests.readers.otlp import spans as s

SOUND = [step(f"c{n}", round=n) for n in range(40) for step in (b.call, b.result)]
LOOP = [step(f"loop{n}", round=100 + n, tool="poll") for n in range(6) for step in (b.call, b.result)]
INPUTS = {
    "missing_result in a log": [prompt("u", None), calls("a", "u", "m1", "c1"), says("e", "a", "m2")],
    "invalid_arguments": b.events_of([*SOUND, b.call(arguments=b.CUT_ARGUMENTS)]),
    "refused_pairing": b.events_of([*SOUND, b.request(b.QUESTION, b.asks("a"), b.NUDGE, **b.UNPAIRED)]),
    "repeated_call": b.events_of([b.call(arguments="{}"), b.result(), *LOOP]),
    "missing_result": [
        s.export(s.chat(1, [s.ASK], s.calls("a")), s.chat(2, [s.ASK, s.calls("a"), s.ASK], s.calls("b")))
    ],
}


def extracted(folder, reason, lines, *flags):
    run("import", write(folder / "all.jsonl", *lines), *flags)
    finding = run_json("findings", "--reason", reason)[0]
    return finding, run("extract", finding["id"][:12]), Path(f"{reason}-{finding['id'][:8]}.jsonl")


@pytest.mark.parametrize("reason", INPUTS)
def test_check_blocks_the_small_file_in_the_same_way(tmp_path, reason):
    lines, reason = INPUTS[reason], reason.split()[0]
    finding, _, file = extracted(tmp_path, reason, lines)
    found = run_json("check", file, exits=1)
    assert finding["problem"] in {each["problem"] for each in found if each["reason"] == reason}
    assert len([json.loads(line) for line in file.read_text().splitlines()]) <= (11 if reason == "repeated_call" else 2)


def test_it_names_the_settings_that_it_needs_and_overwrites_nothing(tmp_path):
    lines = b.events_of([b.call(), b.result(tokens=500)])
    finding, result, file = extracted(tmp_path, "single_result_overflow", lines, "--cap=100")
    assert '{"cap":100}' in result.stderr
    run("check", file, "--cap=100", exits=1)
    file.write_text("edited")
    assert "exists already" in run("extract", finding["id"], exits=2).stderr
