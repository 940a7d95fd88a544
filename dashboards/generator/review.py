from grafana_foundation_sdk.models.dashboard import Dashboard

from dashboards.generator import panels
from dashboards.generator.board import board
from dashboards.generator.links import TO_CONVERSATION, TO_FINDING, cell, to_queue
from dashboards.generator.queries import AGENT, TOOL, among_the_first, findings, over_time, totals
from toolwitness.findings.review import OUTCOMES
from toolwitness.store.reads.filters import NOT_MUTED

_BLOCKS = totals("verdict = 'blocked'")
_PROGRESS = f"""sumIf(findings, review = 'unreviewed' AND {NOT_MUTED}) AS unreviewed,
    sumIf(findings, review != 'unreviewed') AS reviewed,
    sumIf(findings, review = 'unreviewed' AND NOT ({NOT_MUTED})) AS muted"""
_OLDEST = among_the_first(panels.ROWS, f"verdict = 'blocked' AND review = 'unreviewed' AND {NOT_MUTED}", "ASC")
_OUTCOMES = ", ".join(f"sumIf(findings, review = '{each}') AS {each}" for each in OUTCOMES)
_PRECISION = "correct / nullIf(correct + incorrect, 0) AS `correct share`"
_DECIDED = "The share is of the blocks found correct or incorrect; unsure and disputed ones are in neither."


def build() -> Dashboard:
    return board(
        "review",
        "Review",
        "What waits for a reviewer, and how often blocks were right.",
        panels.figures(
            "Backlog",
            "Of the blocks in the time range: widen it for older ones. A stale review does not count, and the blocks "
            "of a muted problem do not wait for one.",
            f"SELECT {_PROGRESS} FROM {_BLOCKS}",
        ),
        panels.figures("Outcomes", _DECIDED, f"SELECT {_OUTCOMES}, {_PRECISION} FROM {_BLOCKS}"),
        panels.bars(
            "Blocks over time",
            "By the time of the block, not of its review.",
            over_time(_PROGRESS, _BLOCKS),
            span=24,
            series=("unreviewed", "reviewed", "muted"),
        ),
        panels.rows(
            "Precision by reason",
            _DECIDED,
            f"""SELECT `check` AS `Check`, reason AS Reason, {_PROGRESS}, {_OUTCOMES}, {_PRECISION} FROM {_BLOCKS}
                GROUP BY `check`, reason ORDER BY incorrect DESC, unreviewed DESC, `check`, reason""",
            *(
                to_queue(state, review=state, check=cell("Check"), reason=cell("Reason"))
                for state in ("unreviewed", "incorrect", "disputed")
            ),
            span=24,
        ),
        panels.rows(
            "Waiting longest",
            f"The oldest {panels.ROWS} unreviewed blocks in the time range.",
            f"""SELECT age_seconds AS Waiting, finding AS Finding, conversation AS Conversation, {AGENT}, {TOOL},
                reason AS Reason, message AS Message FROM {findings(_OLDEST, "review_backlog")}
                ORDER BY time, finding""",
            TO_FINDING,
            TO_CONVERSATION,
            units={"Waiting": panels.SECONDS},
            span=24,
        ),
    )
