from grafana_foundation_sdk.models.dashboard import Dashboard

from dashboards.generator import panels
from dashboards.generator.board import board
from dashboards.generator.links import TO_CONVERSATION, TO_FINDING, cell, to_queue
from dashboards.generator.queries import TOOL, counts_over_time, findings, shown, totals

_OVER_THE_CAP = "`check` = 'size' AND verdict = 'blocked'"


def build() -> Dashboard:
    overflows, reductions = findings(view="overflows"), findings(view="reductions")
    return board(
        "overflow",
        "Overflow and reducers",
        "Which results are too large, and what is done about them.",
        panels.verdict_figures(
            "Results", "Blocked: over the cap. Unobservable: of unknown size.", totals("`check` = 'size'")
        ),
        panels.figures(
            "Reductions",
            "A generic reducer knows nothing of the tool's data. A cut by a framework counts as one.",
            f"""SELECT count() AS reductions, countIf(generic) AS `by a generic reducer`,
                countIf(generic) / nullIf(count(), 0) AS `generic share` FROM {reductions}""",
        ),
        panels.named_bars(
            "Overflows over time",
            panels.explained("size", "single_result_overflow", "round_total_overflow"),
            counts_over_time("reason", totals(_OVER_THE_CAP)),
        ),
        panels.named_bars(
            "Generic reductions by tool",
            "A rise means that the tool has begun to return more than it used to.",
            counts_over_time(shown("tool"), totals("is_generic")),
        ),
        panels.rows(
            "Tools that need a reducer of their own",
            "Tokens cut is of the generic reductions whose counts before and after are both known.",
            f"""SELECT {TOOL}, countIf(generic) AS Generic, count() AS Reductions,
                Generic / Reductions AS `Generic share`, sumIf(tokens_before - tokens_after,
                generic AND tokens_before > tokens_after) AS `Tokens cut`
                FROM {reductions} GROUP BY tool HAVING Generic > 0 ORDER BY Generic DESC, tool""",
            to_queue("Generic", verdict="any", generic="1", tool=cell("Tool")),
        ),
        panels.rows(
            "Overflow by tool and reason",
            "Stopped: reduced or refused. Went through: sent whole. Unknown: the record does not say.",
            f"""SELECT {TOOL}, reason AS Reason, sum(findings) AS Overflows,
                sumIf(findings, ifNull(enforced, false)) AS Stopped,
                sumIf(findings, NOT ifNull(enforced, true)) AS `Went through`,
                sumIf(findings, enforced IS NULL) AS Unknown
                FROM {totals(_OVER_THE_CAP)} GROUP BY tool, reason ORDER BY Overflows DESC, tool, reason""",
            to_queue("Overflows", check="size", tool=cell("Tool"), reason=cell("Reason")),
        ),
        panels.rows(
            "Reducers",
            "How often each reducer ran at each level, and its median counts of tokens.",
            f"""SELECT reducer AS Reducer, level AS Level, count() AS Reductions,
                round(median(tokens_before)) AS `Tokens before`, round(median(tokens_after)) AS `Tokens after`
                FROM {reductions} GROUP BY reducer, level ORDER BY Reductions DESC, reducer, level""",
        ),
        panels.reasons("Reductions by reason", "Whether reducing was done soundly.", totals("`check` = 'reduction'")),
        panels.rows(
            "Largest results",
            "Of those over the cap, in tokens.",
            f"""SELECT time AS Time, finding AS Finding, conversation AS Conversation, {TOOL}, reason AS Reason,
                tokens AS Tokens, cap AS Cap FROM {overflows} ORDER BY tokens DESC NULLS LAST, finding""",
            TO_FINDING,
            TO_CONVERSATION,
            span=24,
        ),
    )
