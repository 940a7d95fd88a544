from grafana_foundation_sdk.models.dashboard import Dashboard

from dashboards.generator import panels
from dashboards.generator.board import board
from dashboards.generator.queries import TOOL, counts_over_time, findings, totals

_STRUCTURE = "`check` IN ('pairing', 'arguments', 'history')"
_ORIGINALS = ("preserved", "discarded", "invented", "not_recorded")


def build() -> Dashboard:
    pairs, repairs = totals("`check` = 'pairing'"), totals("`check` = 'repair'")
    originals = ", ".join(f"countIf(original = '{each}') AS `{each.replace('_', ' ')}`" for each in _ORIGINALS)
    return board(
        "pairing",
        "Pairing and repairs",
        "Whether every call has its result, and whether repairs keep the evidence.",
        panels.verdict_figures("Pairing", "One finding for each call, and each result with no call.", pairs),
        panels.verdict_figures("Repairs", "A repair may change the record, but never invent content.", repairs),
        panels.named_bars(
            "Broken histories over time",
            "Blocks of the pairing, arguments and history checks.",
            counts_over_time("reason", totals(f"{_STRUCTURE} AND verdict = 'blocked'")),
        ),
        panels.verdict_bars("Repairs over time", "The repairs that agents reported.", repairs),
        panels.verdicts_by("Pairing by tool", "Click a count for its findings.", "tool", TOOL, pairs, check="pairing"),
        panels.reasons(
            "Faults by reason",
            "What did not pass the pairing, arguments and history checks.",
            totals(f"{_STRUCTURE} AND verdict != 'passed'"),
        ),
        panels.rows(
            "What adapters do to broken originals",
            "Of the repairs that rewrite arguments or strip blocks.",
            f"""SELECT adapter AS Adapter, action AS Action, count() AS Repairs, {originals}
                FROM {findings("original != ''", "repair_actions")}
                GROUP BY adapter, action ORDER BY Repairs DESC, adapter, action""",
        ),
        panels.reasons("Repairs by reason", "Every outcome of the repair check.", repairs),
        panels.latest(
            "Still broken",
            "Blocks that the thread's latest history still shows.",
            f"{_STRUCTURE} AND verdict = 'blocked' AND NOT resolved",
        ),
    )
