"""docs/guides/frameworks.md shows the versions that are installed and the lines that the agents run."""

import re

from tests.frameworks.environments import HERE, ROOT

PAGE = (ROOT / "docs/guides/frameworks.md").read_text(encoding="utf-8")


def text_of(*patterns):
    return "\n".join(file.read_text(encoding="utf-8") for pattern in patterns for file in HERE.glob(pattern))


def test_each_version_on_the_page_is_pinned():
    pins, versions = text_of("pins/*"), re.findall(r"`([\w@/-]+)` (\d+\.\d+\.\d+)", PAGE)
    assert versions
    assert [(n, v) for n, v in versions if f"{n}=={v}\n" not in pins and f'"{n}": "{v}"' not in pins] == []


def test_each_line_on_the_page_is_one_that_an_agent_runs():
    # The agents keep their state in an object and their tools in a module; the page leaves both out.
    agents = re.sub(r"\b(self|harbour)\.", "", text_of("agents/*.py", "agents/*.mjs"))
    blocks = re.findall(r"(?s)```(?:python|js)\n(.*?)```", PAGE)
    lines = {line.strip().removesuffix(":") for block in blocks for line in block.splitlines()} - {"", "..."}
    assert lines
    assert {line for line in lines if line not in agents} == set()
