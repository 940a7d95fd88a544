import json
import re
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.guards.bpe import write_tokenizer
from toolwitness.audit.offline import judge_all
from toolwitness.findings.policy import Policy
from toolwitness.guards.contents import text_of
from toolwitness.guards.fitting import ToolOutput, compaction_threshold, fit_round
from toolwitness.guards.reducers import sql_rows
from toolwitness.readers.files import read_paths
from toolwitness.recorder.recorder import Recorder
from toolwitness.tokenizer import load_counter

ROWS = [{"id": number, "name": f"고객 {number}"} for number in range(2000)]


@pytest.fixture(scope="module")
def bpe(tmp_path_factory):
    return write_tokenizer(tmp_path_factory.mktemp("bpe") / "tokenizer.json")


def outputs(*contents):
    return [ToolOutput(f"c{number}", "sql" if number % 2 else "t", each) for number, each in enumerate(contents)]


def audited(results, **options):
    """The fitted round, and the pipeline's reasons by check."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "events.jsonl")
        with Recorder(path, spool=Path(folder, "spool")) as recorder, recorder.conversation("c"), recorder.round(1):
            for result in results:
                recorder.tool_call(result.call_id, result.tool, {})
            fitted = fit_round(results, recorder=recorder, **options)
        reasons = {"size": [], "reduction": []}
        for finding in judge_all(read_paths([str(path)], now=0, refuse=pytest.fail), Policy(cap=options["cap"])):
            reasons.setdefault(finding.check, []).append(finding.reason)
    return fitted, reasons


def check_round(results, cap, tokenizer, *, counted=True):
    options = {"cap": cap, "count_tokens": tokenizer if counted else None, "reducers": {"sql": sql_rows}}
    before = [text_of(result.content) for result in results]
    fitted, reasons = audited(results, **options)
    after = [text_of(each.content) for each in fitted]

    assert before == [text_of(result.content) for result in results]
    assert after == [text_of(each.content) for each in fit_round(results, **options)]
    assert reasons["reduction"] == ["reduced"] * sum(each.reduced for each in fitted)
    if {each.verdict for each in fitted} != {"blocked"}:
        assert {each.verdict for each in fitted} == {"passed"}
        assert sum(map(load_counter(tokenizer), after)) <= cap
    for result, each, old, new in zip(results, fitted, before, after, strict=True):
        if each.reduced:
            assert len(new) < len(old)
            assert json.loads(new.encode(), parse_constant=pytest.fail)["notice"] == each.notice
        else:
            assert each.content is result.content
    return fitted


def nested(depth, value):
    for _ in range(depth):
        value = {"k": [value]}
    return value


words = st.text(max_size=20) | st.sampled_from(
    ["한국어 문장 ", "👩‍👩‍👧🎉", "half \ud83d", '"\\\n', '{"a":', "the rain "]
)
texts = st.builds(lambda word, times: word * times, words, st.sampled_from([1, 30, 200, 1500]))
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | texts,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(words, inner, max_size=4),
    max_leaves=6,
)
shaped = (
    values
    | st.builds(nested, st.integers(1, 200), values)
    | st.builds(lambda row, times: {"rows": [row] * times}, words | st.floats(), st.integers(0, 900))
    | st.builds(lambda word, keys: {f"{word}{key}": key for key in range(keys)}, words, st.integers(0, 900))
)


@settings(derandomize=True, max_examples=120, deadline=None, database=None)
@given(
    st.lists(texts | shaped | shaped.map(json.dumps), min_size=1, max_size=6),
    st.sampled_from([50, 400, 1000, 3000, 10_000]),
    st.booleans(),
)
def test_any_round_fits_or_is_reported_and_the_pipeline_passes_its_reductions(bpe, contents, cap, counted):
    check_round(outputs(*contents), cap, bpe, counted=counted)


@pytest.mark.parametrize(
    "content",
    ["한🎉 " * 100_000, {"one": "the rain " * 50_000}, "[" * 50_000 + "]" * 50_000, nested(150, ROWS), ROWS],
    ids=["text", "string", "deep text", "deep value", "rows"],
)
def test_a_lone_result_of_any_shape_fits(bpe, content):
    (fitted,) = check_round(outputs(content), 2000, bpe)
    assert (fitted.reduced, fitted.verdict) == (True, "passed")


def test_thousands_of_results_fit_while_stubs_can_and_are_reported_after(bpe):
    results = outputs(*[f"{number} " + "the rain " * 100 for number in range(2000)])
    assert {each.verdict for each in check_round(results, 900_000, bpe)} == {"passed"}
    fitted = fit_round(results, count_tokens=bpe)
    assert all(each.reduced and each.verdict == "blocked" and "fewer calls" in each.problem for each in fitted)


def test_the_largest_gives_for_the_round():
    fitted, reasons = audited(outputs("a" * 3000, "b" * 5000, "c" * 4000), cap=10_000, count_tokens=len)
    assert [each.reduced for each in fitted] == [False, True, False]
    assert (fitted[1].notice["reason"], fitted[1].notice["next_action"]) == ("round_total_overflow", "fewer_calls")
    assert sorted(reasons["size"]) == ["round_total_overflow", "within_cap", "within_cap"]


def test_nothing_is_counted_where_bytes_prove_the_fit():
    counted = []
    fit_round(outputs("a" * 900, "b" * 200, "c"), cap=1000, count_tokens=lambda text: counted.append(text) or 10)
    assert counted == ["a" * 900]


@pytest.mark.parametrize("counter", [lambda text: 1 // 0, lambda text: None, lambda text: -1])
def test_a_failed_count_costs_no_data(counter):
    (fitted,), reasons = audited(outputs(ROWS), cap=10_000, count_tokens=counter)  # its words prove nothing
    assert fitted.content is ROWS
    assert (fitted.verdict, reasons["size"]) == ("unobservable", ["token_count_unavailable"])


def test_content_that_is_no_json_is_passed_and_reported():
    circle = []
    circle.append(circle)
    fitted, _ = audited(outputs(circle, nested(100_000, 1)), cap=1000, count_tokens=len)
    assert [each.verdict for each in fitted] == ["unobservable"] * 2


def test_without_a_counter_bytes_protect_and_a_warning_says_so(caplog):
    (fitted,) = fit_round(outputs(ROWS), cap=1000)
    assert len(fitted.content.encode()) <= 1000
    assert (fitted.tokens, fitted.notice["tokens_are"]) == (None, "an upper bound")
    assert "count_tokens" in caplog.text


@pytest.mark.parametrize(
    "content",
    [
        "the rain " * 7800,
        "한국어 문장 " * 4200,
        ROWS,
        list(range(15_000)),
        ["x" * 20_000] * 4,
        {f"key {number}": number for number in range(5000)},
        nested(10, ROWS),
    ],
    ids=["text", "wide characters", "rows", "numbers", "long strings", "keys", "deep"],
)
@pytest.mark.parametrize("beside", ["", "y" * 20_000], ids=["alone", "in a round"])
def test_without_a_counter_as_much_is_kept_as_provably_fits(content, beside):
    fitted, reasons = audited(outputs(content, beside), cap=50_000)
    assert 48_500 < sum(len(each.content.encode()) for each in fitted) <= 50_000
    assert ([each.tokens for each in fitted], reasons["reduction"]) == ([None, None], ["reduced"])


def test_without_a_counter_the_audit_proves_an_overflow_only_by_words():
    _, reasons = audited(outputs("the rain " * 1000), cap=1000)
    assert (reasons["size"], reasons["reduction"]) == (["single_result_overflow"], ["reduced"])
    _, reasons = audited(outputs("x" * 9000), cap=1000)
    assert (reasons["size"], reasons["reduction"]) == (["token_count_unavailable"], ["reduced"])


def test_a_wide_preview_keeps_some_of_every_field():
    (fitted,) = fit_round(outputs({"log": "x" * 90_000, "rows": ROWS, "total": 2000}))
    kept = json.loads(fitted.content)["result"]
    assert (len(kept["log"]) > 8000, len(kept["rows"]) > 50, kept["total"]) == (True, True, 2000)


def test_a_counter_keeps_no_less_than_bytes_alone(bpe):
    (fitted,) = fit_round(outputs("the rain " * 200_000), count_tokens=bpe)
    assert len(fitted.content) > 48_500


def test_media_stays_beside_the_reduced_text():
    image = {"type": "image", "source": {"type": "base64", "data": "A" * 9000}}
    (fitted,) = fit_round(outputs([{"type": "text", "text": "x" * 9000}, image]), cap=1000, count_tokens=len)
    assert fitted.content[1:] == [image]
    assert json.loads(fitted.content[0]["text"])["original_chars"] == 9000


def test_results_that_something_else_reports_are_not_recorded_twice(tmp_path):
    with Recorder(tmp_path / "events", spool=tmp_path / "spool") as recorder:
        fit_round(outputs(ROWS, ROWS), cap=2000, recorder=recorder, record_results=False)
    first, second = map(json.loads, (tmp_path / "events").read_bytes().splitlines())
    assert (first["type"], second["type"], first["round"]) == ("tool.reduction", "tool.reduction", second["round"])


def test_the_compaction_threshold_leaves_a_tenth_or_the_cap():
    assert (compaction_threshold(200_000), compaction_threshold(1_000_000)) == (150_000, 900_000)
    with pytest.raises(ValueError, match="Lower the cap"):
        compaction_threshold(32_000)


def test_the_examples_in_the_docs_run(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/guides/fitting.md").read_text()
    monkeypatch.chdir(tmp_path)
    write_tokenizer(tmp_path / "tokenizer.json")
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert json.loads(names["fitted"].content)["result"]["rows_left_out"] == 19_920
    assert json.loads(names["log"].content)["result"][-1] == "line 19999"
