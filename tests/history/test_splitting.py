import random
from hashlib import sha256

import orjson
import pytest

from tests.benchmarks import runs
from toolwitness.history.pieces import KEY_BYTES, Splitter, split
from toolwitness.readers.records import read_form


@pytest.mark.parametrize("seed", range(50))
def test_any_bytes_are_their_pieces_joined(seed):
    rng = random.Random(seed)
    text = b"".join(rng.choice([b'"', b"}", b"\xff", b"x" * rng.randrange(3000)]) for _ in range(rng.randrange(60)))
    pieces = list(split(text))
    assert b"".join(pieces) == text
    assert all(pieces)


def stored_share(lines, form):
    """The bytes of all pieces for each new byte, having checked that they give every original back."""
    splitter, texts, new_bytes = Splitter(), {}, 0
    for line, new in lines:
        record, pieces = read_form(line, "event" if form == "events" else "span", "run:1", 0), []
        keys = splitter.keys_of(record, pieces)
        assert all(piece.key not in texts and sha256(piece.text).digest().startswith(piece.key) for piece in pieces)
        texts |= {piece.key: piece.text for piece in pieces}
        assert b"".join(texts[keys[at : at + KEY_BYTES]] for at in range(0, len(keys), KEY_BYTES)) == line
        new_bytes += new
    return sum(map(len, texts.values())) / new_bytes


@pytest.mark.parametrize("form", ["events", "spans", "indexed spans"])
@pytest.mark.parametrize("shape", ["growing", "compacted"])
def test_what_a_run_repeats_is_stored_once(form, shape):
    assert stored_share(runs.lines(110, form, shape=shape), form) < 1.7


@pytest.mark.parametrize("form", ["events", "spans"])
def test_a_sliding_window_stores_no_message_again(form):
    assert stored_share(runs.lines(130, form, shape="sliding"), form) < 1.7


def test_an_image_is_not_stored_again_when_the_cache_marker_leaves_it():
    assert stored_share(runs.lines(10, image_bytes=100_000), "events") < 1.05


def test_a_history_that_is_spaced_anew_or_edited_in_the_middle_is_still_exact():
    events = [step.event for step in runs.steps(30)]
    events[20]["request"]["messages"][7] = {"role": "user", "content": "Cleared."}
    options = [orjson.OPT_INDENT_2 * (n % 7 == 0) for n in range(30)]
    lines = [(orjson.dumps(event, option=option), 1) for event, option in zip(events, options, strict=True)]
    assert stored_share(lines, "events")
