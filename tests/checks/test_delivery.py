"""What the model gets in place of a result."""

import json
import random

import pytest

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
        f"{PNG} {'and a long report ' * 100}",
        [{"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}}],
    ],
)
def test_a_result_that_only_mentions_one_is_not(text):
    assert reasons(text) == {}


@pytest.mark.parametrize("seed", range(20))
def test_no_way_of_serialising_a_sound_result_is_blocked(seed):
    rng, words = random.Random(seed), ["type", "text", "object", "[object Object]", "부산", "a\nb", 7, None]
    rows = [{"port": rng.choice(words), str(rng.choice(words)): rng.choice(words)} for _ in range(rng.randint(0, 5))]
    for text in (str(rows), json.dumps(rows), json.dumps(json.dumps(rows)), json.dumps({"rows": rows}, indent=2)):
        assert reasons(text) == {}
