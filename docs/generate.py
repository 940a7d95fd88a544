"""Writes the tables of docs/reference/checks.md from the catalogue: `python docs/generate.py`."""

from pathlib import Path

from toolwitness.findings.catalogue import CAUSES, CHECKS

PAGE = Path(__file__).parent / "reference" / "checks.md"
MARK = "<!-- The rest is generated from findings/catalogue/ by docs/generate.py. -->\n"


def page() -> str:
    lines = []
    for name, check in CHECKS.items():
        lines += ["", f"## `{name}`", "", f"Judges {check.judges}."]
        if check.reasons:
            lines += ["", "| Verdict | Reason | When | What to do |", "|---|---|---|---|"]
        lines += [
            f"| {entry.verdict} | `{reason}`{' †' * entry.provider_rule} | {entry.explanation} | {entry.action} |"
            for reason, entry in check.reasons.items()
        ]
    lines += ["", "## Why half a pair is missing", "", "| `evidence.cause` | Meaning |", "|---|---|"]
    lines += [f"| `{cause}` | {meaning} |" for cause, meaning in CAUSES.items()]
    return PAGE.read_text(encoding="utf-8").partition(MARK)[0] + MARK + "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
