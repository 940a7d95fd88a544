import json

import pytest

from tests.dialects.wire import text
from toolwitness.dialects import result_text
from toolwitness.dialects.frameworks.markers import find_marker

PICTURE = {"type": "image", "source": {"type": "base64", "data": "AAAA"}}
BODY = "a row of output\n" * 60


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (None, None),
        ("as it is", "as it is"),
        ({"sky": "비", "n": [1, 2]}, '{"sky":"비","n":[1,2]}'),
        (["a", "b"], '["a","b"]'),
        ([text("one"), PICTURE, "two"], "one\ntwo"),
        ([PICTURE], ""),
        ([{"json": {"n": 1}}, {"image": {"format": "png", "source": {"bytes": "AAAA"}}}], '{"n":1}'),
        ([{"type": "input_text", "text": "one"}, {"type": "input_image", "image_url": "data:"}], "one"),
        ([{"type": "document", "source": {"type": "text", "data": "plain"}}], "plain"),
        ([{"type": "file", "name": "a.txt"}], '[{"type":"file","name":"a.txt"}]'),
        ([{"text": "a post", "likes": 3}], '[{"text":"a post","likes":3}]'),
    ],
)
def test_a_result_is_its_text_without_media(content, expected):
    assert result_text(content) == expected


CUT = [
    ("claude-code", None, f"<persisted-output>\nOutput too large (61.2KB). Full output saved to: /x\n{BODY}"),
    ("claude-code", None, "Error: result (90,112 characters) exceeds maximum allowed tokens. Output has been saved"),
    ("claude-code", 31_204, "<tool_use_error>File content (31,204 tokens) exceeds maximum allowed tokens (25000)."),
    ("claude-code", None, f"{BODY}\n... [812 characters truncated] ...\r\n{BODY}"),
    ("claude-code", None, f"{BODY}[OUTPUT TRUNCATED - exceeded 25000 token limit]"),
    ("codex", 70_000, f"Wall time: 1s\nOutput:\nWarning: truncated output (original token count: 70000)\n{BODY}"),
    ("codex", None, json.dumps({"output": f"Total output lines: 900\n\nab…12 tokens truncated…{BODY}"})),
    ("openai-agents", None, f"{BODY}ab…900 tokens truncated…cd{BODY}"),
    ("langchain", None, f"{BODY}\n... Output truncated at 100 lines (observed 250)."),
    ("deepagents", None, "Tool result too large, the result of this tool call a was saved"),
    ("deepagents", None, f"{BODY}... [results truncated, try being more specific with your parameters]"),
    ("smolagents", None, f"{BODY}..._This content has been truncated to stay below 20000 characters_...\n{BODY}"),
    ("gemini-cli", None, f"{BODY}... [1,200 characters omitted] ...\n{BODY}"),
    ("opencode", None, f"{BODY}\n...900 bytes truncated...\n"),
]


@pytest.mark.parametrize(("producer", "tokens", "result"), CUT, ids=range(len(CUT)))
def test_a_marker_in_its_place_is_found(producer, tokens, result):
    marker = find_marker(result)
    assert (marker.producer, marker.tokens) == (producer, tokens)
    assert marker.text in result


@pytest.mark.parametrize("result", [result for *_, result in CUT], ids=range(len(CUT)))
def test_a_marker_that_was_grepped_is_not(result):
    hits = "".join(f"notes.md:{n}: {line}\n" for n, line in enumerate(result.splitlines()))
    assert find_marker(hits + BODY) is None


@pytest.mark.parametrize(
    "result",
    [
        "",
        f"Original token count: 240\nOutput:\n{BODY}",
        "[Old tool result content cleared]",
        f"{BODY}... [N lines truncated] ...\n",
        f'{BODY}expect("…900 tokens truncated…")\n{BODY}',
    ],
    ids=["empty", "uncut-shell-output", "cleared-for-age", "template", "quoted"],
)
def test_what_does_not_show_a_cut_for_size_is_no_marker(result):
    assert find_marker(result) is None
