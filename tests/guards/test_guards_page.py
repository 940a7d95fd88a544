import re
from pathlib import Path


def test_the_documented_examples_hold():
    page = Path(__file__).parents[2].joinpath("docs/guides/guards.md").read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert examples
    exec("\n".join(examples), {})
