"""What each dashboard query costs at 100,000 and at 10 million findings: `python -m tests.benchmarks.panels [FOLDER]`.

The stores are those of `pages`, and the range is their week. The target is for the queries that read only totals.
"""

import re
import sys
import time

from tests.benchmarks.measuring import report
from tests.benchmarks.stores import small_and_large
from tests.dashboards.grafana import PANELS, RULES, VARIABLES, Viewer
from toolwitness.store import open_store

QUERIES = {name: panel["targets"][0]["rawSql"] for name, panel in PANELS.items()}
QUERIES |= {"variable: agent": VARIABLES["agent"]["query"]["rawSql"]} | {f"rule: {n}": sql for n, sql in RULES.items()}
_OVER_TOTALS = {"totals", "totals_between", "problems", "problem_costs", "regressions"}
_SMALL = {"muted_problems", "problem_statuses"}


def reads(sql):
    names = set(re.findall(r"(?:FROM|JOIN) ([a-z_]+)", sql)) - _SMALL - {"pooled"}
    return "totals" if names <= _OVER_TOTALS else "both" if names & _OVER_TOTALS else "single rows"


def costs(folder):
    """CPU milliseconds of all the engine's threads."""
    with open_store(folder) as store:
        [(end,)] = store.database.rows("SELECT toUnixTimestamp(max(judged_at)) + 1 FROM stored_findings")
        viewer = Viewer(store.database, end - 7 * 24 * 3600, end)
        for name, sql in QUERIES.items():
            runs = []
            while len(runs) < 3 and sum(runs) < 1500:
                before = time.process_time()
                viewer.run(sql)
                runs.append((time.process_time() - before) * 1000)
            yield name, min(runs)


def main(kept=None):
    with small_and_large(kept) as folders:
        small, large = (dict(costs(folder)) for folder in folders)
    for name, sql in sorted(QUERIES.items(), key=lambda each: reads(each[1])):
        report(
            f"{name} ({reads(sql)})", large[name] / small[name], 2, f"{small[name]:.0f} and {large[name]:.0f} CPU ms"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
