"""Writes the tables of docs/reference/checks.md from the catalogue: `python docs/generate.py`.

Each table stands between two comments, and the text around them is left alone. A new check's goes at the end.
"""

import re
from pathlib import Path

from toolwitness.findings.catalogue import CAUSES, CHECKS, Check

PAGE = Path(__file__).parent / "reference" / "checks.md"
_GENERATED = re.compile(r"(?s)<!-- generated: (\w+) -->\n.*?<!-- end -->\n")


def page() -> str:
    parts = {name: _check(name, check) for name, check in CHECKS.items()} | {"causes": _causes()}
    marked = {name: f"<!-- generated: {name} -->\n{text}\n\n<!-- end -->\n" for name, text in parts.items()}
    text = _GENERATED.sub(lambda found: marked.pop(found[1], ""), PAGE.read_text(encoding="utf-8"))
    return "\n".join([text, *marked.values()])


def _check(name: str, check: Check) -> str:
    lines = [f"## `{name}`", "", f"Judges {check.judges}."]
    if check.reasons:
        lines += ["", "| Verdict | Reason | When | What to do |", "|---|---|---|---|"]
    lines += [
        f"| {entry.verdict} | `{reason}`{' †' * entry.provider_rule} | {entry.explanation} | {entry.action} |"
        for reason, entry in check.reasons.items()
    ]
    return "\n".join(lines)


def _causes() -> str:
    lines = ["### Why half a pair is missing", "", "| `evidence.cause` | Meaning |", "|---|---|"]
    return "\n".join(lines + [f"| `{cause}` | {meaning} |" for cause, meaning in CAUSES.items()])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
