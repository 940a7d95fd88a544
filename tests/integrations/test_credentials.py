import copy
import json

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.masking.samples import github_token
from toolwitness.integrations.credentials import Credentials
from toolwitness.masking.masker import Masker


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.text('abcXYZ019-_/+="\\é', min_size=8, max_size=40), st.text(max_size=20))
def test_a_token_is_hidden_wherever_it_is_echoed_and_the_body_is_left_as_it_was(token, text):
    body = {"max_tokens": 9, "mcp_servers": [{"authorization_token": token}], "messages": [f"{text} {token}"]}
    before, credentials = copy.deepcopy(body), Credentials()
    hidden = credentials.hide(credentials.without_fields(body))
    assert body == before
    assert hidden["max_tokens"] == 9
    assert hidden["mcp_servers"] == [{"authorization_token": "[redacted]"}]
    assert token not in hidden["messages"][0]
    assert credentials.hide_in_error(f"Bad key {json.dumps(token)[1:-1]}.") == "Bad key [redacted]."


def test_a_stand_in_for_a_key_is_a_word_in_a_conversation():
    credentials = Credentials()
    credentials.without_fields({"api_key": "test"})
    assert credentials.hide("the latest test") == "the latest test"
    assert credentials.hide_in_error("the latest test, sk-ab***yz") == "the latest [redacted], [redacted]"


def test_the_request_s_own_key_keeps_its_token_where_the_model_is_shown_it():
    credentials, key = Credentials(), github_token(1)
    body = credentials.hide(credentials.without_fields({"api_key": key, "messages": [{"content": key}]}))
    assert body == {"api_key": "[redacted]", "messages": [{"content": Masker().mask_name(key)}]}
