#!/usr/bin/env python3
"""Fits the compose stack to the projects in infra/toolwitness.toml. Run it again when they change.

It writes compose.override.yaml, which Compose reads by itself, and the folder projects/. Each project gets a ClickHouse
account that reads only its database, and in Grafana a data source and a folder with the dashboards and the alert rules.
"""

import json
import re
import shutil
import sys
import tomllib
from hashlib import sha256
from pathlib import Path
from typing import Any

DASHBOARDS = Path(__file__).resolve().parents[1] / "dashboards"
_ACCOUNT = """        <reader_{name}>
            <password from_env="{variable}"/>
            <networks><ip>::/0</ip></networks>
            <profile>reader</profile>
            <quota>default</quota>
            <grants><query>GRANT SELECT ON `toolwitness_{name}`.*</query></grants>
        </reader_{name}>
"""


def password_variable(name: str) -> str:
    return f"CLICKHOUSE_READER_{name.upper().replace('-', '_')}_PASSWORD"


def write_stack(infra: Path) -> list[str]:
    """Returns the variables that .env must have."""
    names = list(tomllib.loads((infra / "toolwitness.toml").read_text("utf-8-sig")).get("projects", {}))
    variables = list(map(password_variable, names))
    if not all(re.fullmatch("[a-z][a-z0-9_-]{0,39}", name) for name in names) or len(set(variables)) < len(names):
        raise ValueError("Each project's name must be a-z, 0-9, - and _, and differ by more than - and _.")
    shutil.rmtree(made := infra / "projects", ignore_errors=True)
    shutil.copytree(DASHBOARDS / "provisioning", made / "provisioning")
    (made / "dashboards").mkdir()
    accounts = "".join(_ACCOUNT.format(name=name, variable=password_variable(name)) for name in names)
    (made / "users.xml").write_text(f"<clickhouse>\n    <users>\n{accounts}    </users>\n</clickhouse>\n")
    for name in names:
        _write_grafanas(name, made)
    passwords = {name: f"${{{name}:?set it in infra/.env}}" for name in variables}
    settings = {"volumes": ["./toolwitness.toml:/data/toolwitness.toml:ro"]}
    mounts = {
        "clickhouse": ["./projects/users.xml:/etc/clickhouse-server/users.d/toolwitness-projects.xml:ro"],
        "grafana": [
            "./projects/provisioning:/etc/grafana/provisioning:ro",
            "./projects/dashboards:/etc/grafana/projects:ro",
        ],
    }
    services: dict[str, Any] = dict.fromkeys(("init", "serve", "worker", "gateway"), settings)
    services |= {name: {"environment": passwords, "volumes": volumes} for name, volumes in mounts.items()}
    (infra / "compose.override.yaml").write_text(json.dumps({"services": services}, indent=2) + "\n")  # JSON is YAML
    return variables


def _write_grafanas(name: str, made: Path) -> None:
    uid, title = f"tw{sha256(name.encode()).hexdigest()[:8]}", f"toolwitness {name}"  # a uid has 40 characters at most

    def copy(source: Path, target: Path, changes: dict[str, str]) -> None:
        text = source.read_text("utf-8")
        for old, new in changes.items():
            text = re.sub(old, new, text)
        target.parent.mkdir(exist_ok=True)
        target.write_text(text, "utf-8")

    in_json = {
        r'("(?:uid|datasourceUid)": ")toolwitness': rf"\g<1>{uid}",
        r'("(?:folder|name)": ")toolwitness"': rf'\g<1>{title}"',
        r'"source": "toolwitness"': f'"source": "toolwitness", "project": "{name}"',
        r"\$\{review_url:raw\}": rf"\g<0>/p/{name}",
    }
    in_yaml = {
        r"(name|folder): toolwitness\n": rf"\1: {title}\n",
        "uid: toolwitness": f"uid: {uid}",
        "isDefault: true": "isDefault: false",
        "username: reader": f"username: reader_{name}",
        "defaultDatabase: toolwitness": f"defaultDatabase: toolwitness_{name}",
        "CLICKHOUSE_READER_PASSWORD": password_variable(name),
        "/etc/grafana/dashboards": f"/etc/grafana/projects/{name}",
    }
    for board in (DASHBOARDS / "json").glob("*.json"):
        copy(board, made / "dashboards" / name / board.name, in_json)
    for file in (DASHBOARDS / "provisioning").glob("*/toolwitness.*"):
        target = made / "provisioning" / file.parent.name / f"toolwitness-{name}{file.suffix}"
        copy(file, target, in_json if file.suffix == ".json" else in_yaml)


if __name__ == "__main__":
    try:
        needed = write_stack(Path(__file__).resolve().parent)
    except (OSError, ValueError) as error:
        sys.exit(f"infra/toolwitness.toml: {error}")
    print("Wrote infra/compose.override.yaml.", *(f"Set {name} in infra/.env." for name in needed), sep="\n")
