"""The alert rules. Each is one SQL definition, which Grafana and the built-in evaluator both run."""

from itertools import compress

from toolwitness.alerts.definition import Alert, Rule, sql_time
from toolwitness.alerts.problems import PROBLEM_NEW, PROBLEM_REGRESSED
from toolwitness.alerts.silence import AGENT_SILENT, SILENCE_MINUTES
from toolwitness.alerts.spikes import SPIKES
from toolwitness.events.times import Micros
from toolwitness.store.engine.database import Database

# Of the alerts that begin together, a message spells out the first few.
RULES: tuple[Rule, ...] = (PROBLEM_REGRESSED, *SPIKES, AGENT_SILENT, PROBLEM_NEW)


def evaluate(database: Database, now: Micros) -> list[Alert]:
    # Planning a rule's query costs more than running it on a small store, so one query first says which could fire.
    [possible] = database.rows(f"""
        WITH dateDiff('microsecond', last_judged_at, {sql_time(now)}) / 60e6 AS age
        SELECT {", ".join(rule.precondition for rule in RULES)} FROM totals WHERE live AND age < {SILENCE_MINUTES}""")
    return [alert for rule in compress(RULES, possible) for alert in rule.alerts(database, now)]
