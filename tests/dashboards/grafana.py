"""What Grafana and its ClickHouse plugin do to a query or a link, written from their source."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from toolwitness.events.times import SECOND, to_rfc3339

FOLDER = Path(__file__).parents[2] / "dashboards"
BOARDS = {
    path.stem.removeprefix("toolwitness-"): json.loads(path.read_text()) for path in sorted(FOLDER.glob("json/*.json"))
}
PANELS = {
    f"{name}: {panel['title']}": panel
    for name, board in BOARDS.items()
    for panel in board["panels"]
    if "targets" in panel
}
[GROUP] = json.loads((FOLDER / "provisioning/alerting/toolwitness.json").read_text())["groups"]
RULES = {rule["uid"].removeprefix("toolwitness-"): rule["data"][0]["model"]["rawSql"] for rule in GROUP["rules"]}
VARIABLES = {variable["name"]: variable for variable in BOARDS["overview"]["templating"]["list"]}


def overrides(panel, name):
    """The value of this property, by the column that it is set for."""
    return {
        override["matcher"]["options"]: each["value"]
        for override in panel["fieldConfig"]["overrides"]
        for each in override["properties"]
        if each["id"] == name
    }


@dataclass(frozen=True)
class Viewer:
    """`start` and `end` are Unix seconds; `values` has each variable that is not at All."""

    database: object
    start: int
    end: int
    values: dict = field(default_factory=dict)

    def choosing(self, **labels):
        """As by picking these entries from the variables' lists."""
        values = {}
        for name, wanted in labels.items():
            offered = {row["label"]: row["value"] for row in self.run(VARIABLES[name]["query"]["rawSql"])}
            values[name] = [offered[label] for label in wanted]
        return Viewer(self.database, self.start, self.end, values)

    def expand(self, sql):
        start, end = f"toDateTime({self.start})", f"toDateTime({self.end})"
        step = max(60, (self.end - self.start) // 144)
        sql = re.sub(r"\$\{(\w+):percentencode\}", lambda found: self._encoded(found[1]), sql)
        sql = re.sub(r"\$__timeFilter\((\w+)\)", rf"\1 >= {start} AND \1 <= {end}", sql)
        sql = re.sub(r"\$__timeInterval\((\w+)\)", rf"toStartOfInterval(toDateTime(\1), INTERVAL {step} second)", sql)
        sql = sql.replace("$__fromTime", start).replace("$__toTime", end)
        assert "$" not in sql
        return sql

    def answer(self, sql):
        """ClickHouse's JSON, from a client that is read-only as Grafana's is."""
        return json.loads(b"".join(self.database.export(self.expand(sql), "JSON")))

    def run(self, sql):
        return self.answer(sql)["data"]

    def panel(self, name):
        return self.run(PANELS[name]["targets"][0]["rawSql"])

    def follow(self, url, row):
        url = url.replace("${review_url:raw}", VARIABLES["review_url"]["query"])
        for name, moment in ("from", self.start), ("to", self.end):
            url = url.replace(f"${{__{name}:date:iso}}", to_rfc3339(moment * SECOND))
        url = re.sub(r"\$\{__data\.fields\.(\w+):percentencode\}", lambda found: quote(row[found[1]], safe=""), url)
        assert "$" not in url
        return url

    def _encoded(self, name):
        if name not in self.values:
            return VARIABLES[name].get("allValue", "")
        value = self.values[name]
        return quote(value if isinstance(value, str) else "{" + ",".join(value) + "}", safe="")
