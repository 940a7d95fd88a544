import re
import shlex
from pathlib import Path

import pytest

from tests.cli.invoke import run

ROOT = Path(__file__).parents[2]
DOCS, SOURCE = ROOT / "docs", ROOT / "pipeline/toolwitness"
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md", *sorted(DOCS.glob("**/*.md"))]
README = PAGES[0].read_text(encoding="utf-8")


def prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_index_links_to_every_page():
    index = prose(DOCS / "README.md")
    assert [page.name for page in DOCS.glob("*/*.md") if f"({page.relative_to(DOCS)})" not in index] == []


def test_every_source_path_exists():
    tops = {each.name for root in (ROOT, SOURCE) for each in root.iterdir() if each.is_dir() and each.name[0] != "."}
    paths = {path for page in PAGES for path in re.findall(r"`(\w+/[\w./-]*)`", prose(page))}
    ours = {path for path in paths if path.partition("/")[0] in tops} - {
        "infra/.env",
        "infra/toolwitness.toml",
    }  # the user makes those
    assert ours
    assert {path for path in ours if not (ROOT / path).exists() and not (SOURCE / path).exists()} == set()


def test_the_architecture_names_every_folder():
    page = prose(DOCS / "internals/architecture.md")
    assert [each.parent.name for each in SOURCE.glob("*/__init__.py") if f"`{each.parent.name}/`" not in page] == []


def test_the_readmes_commands_work_in_their_order(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    request, name = re.search(r"(?s)echo '(.+?)' > (\S+)", README).groups()
    Path(name).write_text(request)
    commands = [shlex.split(line, comments=True) for line in re.findall(r"^toolwitness (\w+ .*)", README, re.M)]
    commands = [each for each in commands if each[0] not in ("run", "serve")]
    outputs = {each[0]: run(*each, exits=int(each[0] == "check")).stdout for each in commands}
    assert "1 edit, 0 blocks left" in outputs.pop("repair")
    assert [name for name, text in outputs.items() if "missing_result" in text] == list(outputs) != []
