import re

from hypothesis import given, settings
from hypothesis import strategies as st

from toolwitness.alerts.webhook import literal

MARKUP = ["<!channel>", "@here", "<http://a.example|b>", "[a](b)", "www.example.com", "*", "_", "`", "~", "\n", " "]


@settings(derandomize=True)
@given(st.lists(st.sampled_from(MARKUP) | st.text(max_size=3)).map("".join))
def test_agents_text_cannot_mention_link_or_format(text):
    assert not re.search(r"[<>@*`~\[\n]|://|\.com|(^|\s)_|_(\s|$)|&(?!amp;|lt;|gt;)", literal(text, 1000))


def test_an_ordinary_name_and_figure_are_unchanged():
    assert literal("search_docs-v2: about 1.5 usual.", 100) == "search_docs-v2: about 1.5 usual."
