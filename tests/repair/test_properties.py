import json
import random
import re
import sys
from copy import deepcopy
from functools import reduce

import pytest

from tests.repair.histories import SPELLINGS, Writer, blocks_in, generated, mended, with_history
from tests.repair.mending import mend_request

SEEDS = 40

pytestmark = pytest.mark.parametrize("writer", list(map(Writer, SPELLINGS)), ids=list(SPELLINGS))


def events(writer, damage):
    for seed in range(SEEDS):
        rng = random.Random(seed)
        yield writer.event(generated(writer, rng, rng.randint(1, 4), damage), sent=seed % 3 > 0)


def history_of(event):
    return event.get("request") or event["messages"]


def words(value):
    return set(
        re.findall(r"«\d+»", json.dumps(value, ensure_ascii=False).replace("\\u00ab", "«").replace("\\u00bb", "»"))
    )


def by_the_rfc(document, patch):
    root = {"": deepcopy(document)}

    def reach(pointer):
        *steps, last = (int(step) if step.isdigit() else step for step in pointer.split("/"))
        return reduce(lambda holder, step: holder[step], steps, root), last

    for operation in deepcopy(patch):
        if operation["op"] == "copy":
            holder, key = reach(operation["from"])
            operation |= {"op": "add", "value": deepcopy(holder[key])}
        holder, key = reach(operation["path"])
        if operation["op"] == "remove":
            del holder[key]
        elif operation["op"] == "add" and isinstance(holder, list):
            assert key <= len(holder)
            holder.insert(key, operation["value"])
        else:
            holder[key] = operation["value"]
    return root[""]


def test_a_sound_history_comes_back_equal(writer):
    for event in events(writer, 0):
        repair = mended(event)
        assert (repair.mended, repair.edits, repair.unmended) == (history_of(event), (), ())


def test_the_only_blocks_left_are_the_named_ones_and_a_second_repair_changes_nothing(writer):
    whole = 0
    for event in events(writer, 0.2):
        repair = mended(event)
        copy, named = with_history(event, repair), {left.reason for left in repair.unmended}
        assert blocks_in(copy) <= named
        assert bool(blocks_in(copy)) == bool(named)
        assert bool(blocks_in(event)) == bool(repair.edits or named)
        assert mended(copy).edits == ()
        whole += bool(repair.edits) and not named
    assert whole > SEEDS / 2


def test_every_text_result_and_argument_is_still_there(writer):
    for event in events(writer, 0.2):
        assert words(mended(event).mended) == words(history_of(event))


def test_the_patch_leads_from_the_untouched_original_to_the_copy(writer):
    for event in events(writer, 0.2):
        if body := event.get("request"):
            original = deepcopy(body)
            repair = mend_request(body, dialect=writer.dialect, provider=writer.provider)
            assert body == original
        else:
            original, repair = event["messages"], mended(event)
        assert by_the_rfc(original, repair.patch) == repair.mended


def test_the_repair_check_passes_every_edit_that_is_an_event(writer):
    reported = [edit.event_fields() for event in events(writer, 0.2) for edit in mended(event).edits]
    reported = [{"type": "history.repair", "dialect": writer.dialect} | fields for fields in reported if fields]
    assert {each["action"] for each in reported} >= {"add_result", "rewrite_arguments", "strip_blocks"}
    assert [each for each in reported if blocks_in(each)] == []


def test_work_grows_no_faster_than_the_history(writer):
    def calls_made(times):
        body = {writer.key: generated(writer, random.Random(1), 12, 0.2) * times}
        count = 0

        def tally(*_):
            nonlocal count
            count += 1

        sys.setprofile(tally)
        try:
            mend_request(body, dialect=writer.dialect, provider=writer.provider)
        finally:
            sys.setprofile(None)
        return count

    assert calls_made(8) < 4.6 * calls_made(2)
