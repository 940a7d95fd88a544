"""Write the JSON Schemas beside this file, and the field tables in docs/reference/events.md, from the models.

Run it as `python schemas/generate.py`. It refuses a change that would break version 1.
"""

import json
import sys
from pathlib import Path

from toolwitness.events.models import BaseEvent
from toolwitness.events.schemas import Schema, breaking_changes, event_schemas, finding_schema
from toolwitness.findings.finding import Finding

FOLDER = Path(__file__).resolve().parent
PAGE = FOLDER.parent / "docs/reference/events.md"
TABLES_START = "<!-- From here on, written by schemas/generate.py -->\n"

_TYPE_WORDS = {"string": "text", "array": "list"}
_FIELD_VALUES = {"time": "text or number", "dialect": "a [dialect](providers.md#dialects)"}


def schemas() -> dict[Path, Schema]:
    by_name = event_schemas() | {"finding": finding_schema(Finding)}
    return {FOLDER / f"{name}.v1.schema.json": schema for name, schema in by_name.items()}


def breaks() -> list[str]:
    """How the models would break the schemas that are published now."""
    current = schemas()
    found = []
    for path in sorted(FOLDER.glob("*.v1.schema.json")):
        published = json.loads(path.read_bytes())
        is_output = published["title"] == "finding"
        changes = breaking_changes(published, current[path], output=is_output) if path in current else ["it is gone"]
        found += [f"{path.name}: {change}" for change in changes]
    return found


def files() -> dict[Path, str]:
    prose = PAGE.read_text(encoding="utf-8").partition(TABLES_START)[0]
    texts = {path: json.dumps(schema, indent=2) + "\n" for path, schema in schemas().items()}
    return texts | {PAGE: prose + TABLES_START + _tables()}


def _tables() -> str:
    events = event_schemas()
    common = list(BaseEvent.model_fields)
    text = "\n## Fields of every event\n\nBeside `type`:\n" + _table(events["tool.call"], common)
    for name, schema in events.items():
        own = [field for field in schema["properties"] if field not in (*common, "type")]
        text += f"\n## `{name}`\n\n{schema['description']}\n" + _table(schema, own)
        for title, part in schema.get("$defs", {}).items():
            text += f"\n### {title}\n\n{part['description']}\n" + _table(part, list(part["properties"]))
    return text


def _table(schema: Schema, fields: list[str]) -> str:
    rows = ["\n| Field | Value | Meaning |\n|---|---|---|\n"]
    for name in fields:
        field = schema["properties"][name]
        required = " (required)" if name in schema.get("required", ()) else ""
        value = _FIELD_VALUES.get(name) or _value(field)
        rows.append(f"| `{name}`{required} | {value} | {field['description']} |\n")
    return "".join(rows)


def _value(field: Schema) -> str:
    if "anyOf" in field:
        return " or ".join(_value(option) for option in field["anyOf"] if option.get("type") != "null")
    if "$ref" in field:
        title = field["$ref"].rpartition("/")[2]
        return f"[{title}](#{title.lower()})"
    if "enum" in field or "const" in field:
        return ", ".join(f"`{word}`" for word in field.get("enum") or [field["const"]])
    kind = field.get("type", "any JSON")
    kind = kind[0] if isinstance(kind, list) else kind
    inner = field.get("items") or field.get("additionalProperties")
    return (_TYPE_WORDS.get(kind) or str(kind)) + (f" of {_value(inner)}" if isinstance(inner, dict) else "")


def main() -> None:
    if found := breaks():
        sys.exit("Nothing written: these changes break version 1, so they need a new version.\n" + "\n".join(found))
    for path, text in files().items():
        path.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
