"""Whether the model gets what its tool returned, and its own calls back."""

import html
import json
import random
import unicodedata

import pytest
import yaml

from tests import builders as b

PNG = "iVBORw0KGgo" + "AAAA" * 500


def reasons(text):
    return b.reasons(b.judge(b.request(b.QUESTION, b.asks("a"), b.tells("a", content=text))), "delivery")


@pytest.mark.parametrize(
    "text",
    [
        "[object Object]",
        "[object Object],[object Object]\n",
        '["[object Promise]"]',
        "<coroutine object run.<locals>.search at 0x7f3a>",
        "[<shop.Order object at 0x7f3a>, <shop.Order object at 0x7f3b>]",
        "[TextContent(type='text', text='On time.', annotations=None)]",
        "meta=None content=[TextContent(type='text', text='On time.')] isError=False",
        str([{"type": "text", "text": "On time."}]),
        PNG,
        json.dumps({"type": "image", "data": PNG, "mimeType": "image/png"}),
        f"data:image/png;base64,{PNG}",
    ],
)
def test_a_result_that_is_only_a_failed_serialisation_is_blocked(text):
    assert reasons(text) == {"a": "result_mangled"}


@pytest.mark.parametrize(
    "text",
    [
        "",
        "app.js:12 logs [object Object] when the cart is empty",
        "[object Object] is what the page shows.",
        f"<html>{'<p>Timetable</p>' * 100}<img src='data:image/png;base64,{PNG}'>",
        f"a {{ background: url(data:image/png;base64,{PNG}) }}",
        f"{PNG} {'and a long report ' * 100}",
        [{"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}}],
    ],
)
def test_a_result_that_only_mentions_one_is_not(text):
    assert reasons(text) == {}


LOG = "\n".join(
    f"{n:03} The ferry from {port} docked, and {n * 35} cars went ashore."
    for n in range(30)
    for port in ("Busan", "제주")
)
ROWS = [{"port": "제주", "ship": f"Woodwind {n}", "cars": n * 5, "late": None} for n in range(40)]


def delivered(returned, got, *between, after=()):
    steps = b.call("a"), b.result("a", content=returned), *between
    findings = b.judge(*steps, b.request(b.QUESTION, b.asks("a"), b.tells("a", content=got), *after))
    return [(each.reason, each.evidence.get("cause")) for each in findings if each.check == "delivery"]


SERIALISERS = [
    str,
    json.dumps,
    lambda value: json.dumps(value, indent=2, ensure_ascii=False, sort_keys=True),
    lambda value: json.dumps({"output": value}, separators=(",", ":")),
    lambda value: str({"result": value}),
    lambda value: f"<tool_output name='ferries'>\n{value}\n</tool_output>",
    lambda value: f"```json\n{json.dumps(value)}\n```",
    lambda value: f"Observation:\n{value}",
    lambda value: html.escape(str(value)),
    lambda value: yaml.safe_dump(value, allow_unicode=True),
    lambda value: unicodedata.normalize("NFD", str(value)),
    lambda value: json.dumps([{"type": "text", "text": json.dumps(value)}]),
]
WORDS = ["type", "text", "[object Object] seen", "부산 😀", "a\nb\t", "C:\\new\\u0041", "...", "é", LOG, 7, 0.5, True]


def any_value(rng, depth=3):
    if depth == 0 or rng.random() < 0.25:
        return rng.choice(WORDS)
    values = [any_value(rng, depth - 1) for _ in range(rng.randint(1, 4))]
    return (
        values
        if rng.random() < 0.5
        else {f"{rng.choice(['port', 'cars', '항구'])}{n}": each for n, each in enumerate([*values, None])}
    )


@pytest.mark.parametrize("seed", range(60))
def test_no_way_of_serialising_a_sound_result_is_blocked(seed):
    rng = random.Random(seed)
    value = any_value(rng)
    for serialise in SERIALISERS:
        assert delivered(value, serialise(value)) == []
        assert delivered(serialise(value), rng.choice(SERIALISERS)(value)) == []
        assert delivered(value, rng.choice(SERIALISERS)(serialise(value))) == []


@pytest.mark.parametrize(
    ("returned", "got", "cause"),
    [
        *(("At nine.", nothing, "emptied") for nothing in ("", " ", "{}", "null", "None", '{"output": ""}', [])),
        (LOG, LOG[:500], "cut"),
        (LOG, LOG[-500:], "cut"),
        (LOG, LOG[:300] + LOG[-300:], "cut"),
        (LOG, json.dumps({"output": LOG[:500]}), "cut"),
        (LOG, [{"type": "text", "text": LOG[:500]}], "cut"),
        (ROWS, json.dumps(ROWS[:10], indent=1), "cut"),
        (ROWS, str(ROWS)[:700], "cut"),
        ({"port": "Busan", "log": LOG}, json.dumps({"port": "Busan", "log": LOG[:500]}), "cut"),
        ({"rows": ROWS}, json.dumps({"rows": ROWS})[:700], "cut"),
        ({"rows": ROWS, "total": 40}, json.dumps({"rows": ROWS, "total": 40})[:700], "cut"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_result_that_is_emptied_or_silently_cut_is_blocked(returned, got, cause):
    assert delivered(returned, got) == [("result_altered", cause)]


@pytest.mark.parametrize(
    "notice",
    [
        "...",
        "…",
        " [snip]",
        "\n(3,000 more characters)",
        "\n이하 내용은 너무 길어서 생략했습니다",
        "\n-- Ausgabe wurde gekürzt --",
    ],
)
def test_any_notice_makes_a_cut_visible(notice):
    for end in range(200, 1500, 97):
        assert delivered(LOG, LOG[:end] + notice) == delivered(LOG, f"{notice}\n{LOG[-end:]}") == []


def test_what_an_agent_may_do_to_a_result_is_not_blocked():
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}}
    assert delivered(LOG, "Sixty ferries docked.") == []
    assert delivered({"stdout": LOG, "stderr": LOG}, LOG) == []
    assert delivered({"stdout": "", "stderr": "", "interrupted": False}, "") == []
    assert delivered(f"---\n{LOG[:200]}\n---\n{LOG}", LOG) == []
    assert delivered("chart.png", [image]) == []
    assert delivered(None, "") == delivered([], "") == []
    assert delivered(LOG, LOG[:500], b.reduction("a", content=LOG[:500])) == []
    assert delivered(LOG, "", after=[b.asks("b"), b.tells("b")]) == []


def test_only_the_first_request_is_compared():
    whole, trimmed = (b.request(b.QUESTION, b.asks("a"), b.tells("a", content=each)) for each in (LOG, ""))
    assert b.reasons(b.judge(b.call("a"), b.result("a", content=LOG), whole, trimmed), "delivery") == {}
    assert b.reasons(b.judge(b.call("a"), b.result("a", content=LOG), trimmed, whole), "delivery") == {
        "a": "result_altered"
    }


def replayed(written, kept, *results, before=()):
    answers = [
        b.tells(each["id"], content=text)["content"][0] for each, text in zip(kept, [*results, "x", "x"], strict=False)
    ]
    later = b.request(b.QUESTION, {"role": "assistant", "content": kept}, {"role": "user", "content": answers})
    return b.reasons(b.judge(b.request(b.QUESTION, **b.replied(*written)), *before, later), "delivery")


BUSAN, JEJU = b.tool_use("a"), b.tool_use("b", "Jeju")


def test_results_that_changed_places_are_blocked():
    returned = b.result("a", content={"cars": 9}), b.result("b", content={"cars": 14})
    both = [BUSAN, JEJU]
    assert replayed(both, both, "{'cars': 9}", "{'cars': 14}", before=returned) == {}
    assert replayed(both, both, "{'cars': 14}", "{'cars': 9}", before=returned) == dict.fromkeys("ab", "result_altered")


def test_a_call_whose_sibling_alone_is_replayed_was_dropped():
    assert replayed([BUSAN, JEJU], [BUSAN]) == {"b": "call_dropped"}
    assert replayed([BUSAN, b.tool_use("b")], [BUSAN]) == {}  # the same call twice
    assert replayed([BUSAN, JEJU], [BUSAN, JEJU | {"id": "renamed"}]) == {}
    assert replayed([JEJU, {"type": "fallback"}, BUSAN], [BUSAN]) == {}
    one_by_one = b.request(b.QUESTION, b.asks("a"), b.tells("a"), b.asks("b", port="Jeju"), b.tells("b"))
    assert b.reasons(b.judge(b.request(b.QUESTION, **b.replied(BUSAN, JEJU)), one_by_one), "delivery") == {}


@pytest.mark.parametrize(
    ("given", "is_altered"),
    [
        ({"seats": 2.0, "port": "Busan", "via": None, "class": "economy"}, False),
        ({"input": json.dumps({"port": "Busan", "seats": "2"})}, False),
        ({"port": "[REDACTED]", "seats": 2}, False),
        ({"port": "Jeju", "seats": 2}, True),
        ({"port": "Busan"}, True),
        ({}, True),
    ],
)
def test_a_replayed_call_must_keep_each_value_that_the_model_wrote(given, is_altered):
    written = BUSAN | {"input": {"port": "Busan", "seats": 2, "via": None}}
    assert replayed([written], [BUSAN | {"input": given}]) == ({"a": "call_altered"} if is_altered else {})


def test_what_the_models_own_code_prints_is_not_mangled():
    asked = {"role": "assistant", "content": [BUSAN | {"input": {"code": "plt.legend()"}}]}
    findings = b.judge(b.request(b.QUESTION, asked, b.tells("a", content="<plt.Legend object at 0x7f3a>")))
    assert b.reasons(findings, "delivery") == {}


def test_a_long_id_that_was_rounded_is_another_value():
    written, kept = (BUSAN | {"input": {"id": each}} for each in (1234567890123456789, 1234567890123456800))
    assert replayed([written], [kept]) == {"a": "call_altered"}
