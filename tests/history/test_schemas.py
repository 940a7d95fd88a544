"""The work that a reply's schemas can cause is counted and bounded."""

import re
from collections import Counter
from random import Random

import pytest

from tests import builders as b
from tests.checks.test_replies import doubling
from toolwitness.history.schemas import misfits as schemas
from toolwitness.history.schemas import patterns
from toolwitness.history.schemas.misfits import schema_misfits
from toolwitness.history.schemas.patterns import Patterns
from toolwitness.history.schemas.steps import Steps, UndecidedError

WIDE = {f"p{n}": {"pattern": rf"^\w{{1,{150 + n}}}$"} for n in range(250)}


def reasons(schema, *arguments):
    return [each and each.reason for each in schema_misfits([("t", each) for each in arguments], {"t": schema})]


@pytest.fixture
def spent(monkeypatch):
    amounts, spend = [], Steps.spend
    monkeypatch.setattr(Steps, "spend", lambda self, steps: (spend(self, steps), amounts.append(steps)))
    return amounts


def test_hundreds_of_wide_patterns_are_decided_with_one_compiled_class():
    patterns._compiled.cache_clear()
    fitting = dict.fromkeys(WIDE, "aaaaa")
    assert reasons({"properties": WIDE}, fitting, fitting | {"p249": "a" * 400}) == [None, "schema_mismatch"]
    assert patterns._compiled.cache_info().misses == 1


def test_the_calls_of_a_reply_share_one_allowance(spent, monkeypatch):
    monkeypatch.setattr(schemas, "MOST_STEPS", 60_000)
    event = b.request(b.QUESTION, **b.replied(*(b.tool_use(f"c{n}") for n in range(130))))
    event["request"]["tools"] = [{"name": "ferries", "input_schema": doubling(40)}]
    found = Counter((each.verdict, each.reason) for each in b.judge(event) if each.check == "arguments")
    assert found == {("unobservable", "schema_not_checked"): 130}
    assert 50_000 < sum(spent) <= 60_000


def test_a_costly_call_leaves_the_others_decided():
    calls = [("costly", {}), ("plain", {"a": 1}), ("plain", {})]
    found = schema_misfits(calls, {"costly": doubling(40), "plain": {"required": ["a"]}})
    assert [each and each.reason for each in found] == ["schema_not_checked", None, "schema_mismatch"]


def test_a_warm_process_counts_what_a_cold_one_does(spent):
    patterns._compiled.cache_clear()
    totals = []
    for _ in range(2):
        assert reasons({"properties": WIDE}, dict.fromkeys(WIDE, "aé")) == [None]
        totals.append(sum(spent))
        spent.clear()
    assert totals[0] == totals[1]


@pytest.mark.parametrize("pattern", [r"(a)\1", "a++", "[[:alpha:]]", "(a", "a{3,1}", "(" * 30 + ")" * 30])
def test_a_pattern_that_cannot_be_read_is_undecided(pattern):
    with pytest.raises(UndecidedError):
        Patterns(Steps(10**6)).search(pattern, "aa")


def random_pattern(rng, depth=3):
    def piece():
        kind = rng.random()
        if kind < 0.15:
            return rng.choice(["^", "$", r"\b", "(?<=a)", "(?<!b)"])
        if kind < 0.25 and depth:
            return f"{rng.choice(['(?=', '(?!'])}{random_pattern(rng, depth - 1)})"
        body = rng.choice(["a", "b", ".", r"\w", r"\d", "[ab]", "[^a]", r"\-", "(?i:A)"])
        body = f"({random_pattern(rng, depth - 1)})" if kind < 0.5 and depth else body
        return body + rng.choice(["", "", "", "*", "+", "?", "*?", "{2}", "{1,3}", "{0,5}", "{3,}"])

    return "|".join("".join(piece() for _ in range(rng.randint(1, 3))) for _ in range(rng.randint(1, 2)))


def test_patterns_match_as_in_python():
    rng, ours = Random(1), Patterns(Steps(10**9))
    for _ in range(300):
        pattern = rng.choice(["{}", "^({})$"]).format(random_pattern(rng, 2))
        for text in ("".join(rng.choices("aab1- ", k=rng.randint(0, 7))) for _ in range(8)):
            assert ours.search(pattern, text) == bool(re.search(pattern, text)), (pattern, text)
