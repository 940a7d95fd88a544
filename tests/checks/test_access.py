import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolwitness.checks.routing import allows
from toolwitness.events.models import RoutingConfig


def key_with(allowed):
    return RoutingConfig(
        id="config",
        time=0,
        conversation="deploy",
        fallbacks={},
        allowed_models=allowed,
        access_groups={"cheap": ["small", "groq/*"]},
        aliases={"quick": "small"},
        provider_models={"small": ["openai/gpt-4o-mini"], "mistral-large": ["mistral/mistral-large"]},
    )


@pytest.mark.parametrize(
    ("allowed", "model", "expected"),
    [
        (None, "small", None),
        ([], "small", True),
        (["*"], "small", True),
        (["all-proxy-models"], "small", True),
        (["small"], "small", True),
        (["Small", "smal", "sma.l", "mall*"], "small", False),
        (["no-default-models"], "small", False),
        (["all-team-models"], "small", None),
        (["cheap"], "small", True),
        (["cheap"], "groq/llama", True),
        (["cheap"], "large", False),
        (["cheap"], "quick", True),
        (["small"], "quick", True),
        (["quick"], "small", False),
        (["openai/*"], "gpt-4o", True),
        (["azure/*"], "gpt-4o", False),
        (["mistral/*"], "mistral-large", True),
        (["openai/*"], "small", None),
        (["(a+)+*"], "small", None),
        (["*a" * 400 + "b"], "a" * 1000, False),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_key_allows_what_litellm_allows(allowed, model, expected):
    assert allows(key_with(allowed), model) is expected


@settings(derandomize=True, max_examples=300)
@given(st.text("ab.*", max_size=3), st.text("ab.*", max_size=3), st.text("ab.", max_size=7))
def test_a_pattern_matches_as_its_anchored_regex_does(start, end, model):
    pattern = f"{start}*{end}"
    assert allows(key_with([pattern]), model) is bool(re.fullmatch(pattern.replace("*", ".*"), model))
