from grafana_foundation_sdk.models.dashboard import Dashboard

from dashboards.generator import panels
from dashboards.generator.board import board
from dashboards.generator.links import cell, to_queue
from dashboards.generator.queries import AGENT, chosen, counts_over_time, findings, over_time, totals

# Not the `events` view: FINAL would read the keys of every event ever stored, to drop the rare row that two
# workers both wrote and no merge has met yet. A redelivered event is not written again.
_RECEIVED = f"stored_events WHERE $__timeFilter(received_at) AND NOT moved AND {chosen('agent')}"
_PERCENTILES = {"median": 0.5, "95th percentile": 0.95}
_NO_TOOL = "Of the variables, only Agent applies."


def _delays(until: str) -> str:
    seconds = f"dateDiff('millisecond', time, {until}) / 1000"
    return ", ".join(f"quantile({level})({seconds}) AS `{name}`" for name, level in _PERCENTILES.items())


def build() -> Dashboard:
    intake = "`check` = 'intake'"
    return board(
        "health",
        "Pipeline health",
        "Whether events arrive and are judged, as far as the store can tell.",
        panels.figures(
            "Received",
            f"Events stored in the time range, imports included. {_NO_TOOL}",
            f"SELECT count() AS events, uniqExact(agent) AS agents FROM {_RECEIVED}",
            span=6,
        ),
        panels.figures(
            "Not judged",
            panels.explained("intake", "unreadable_event", "unknown_event_type", "id_conflict", "check_failed"),
            f"""SELECT sumIf(findings, reason != 'check_failed') AS `intake problems`,
                sumIf(findings, reason = 'check_failed') AS `failed checks` FROM {totals(intake)}""",
            span=8,
        ),
        panels.figures(
            "Conversations now",
            "Waiting: for a result, until the call timeout. Overdue: that wait ended over five minutes ago, so a "
            "worker is behind or down. Unjudged: being written, or left so by a crash. No filter applies.",
            """SELECT countIf(deadline IS NOT NULL) AS waiting,
                countIf(ifNull(deadline < (toInt64(now()) - 300) * 1000000, false)) AS overdue,
                countIf(NOT judged) AS unjudged FROM stored_conversations FINAL""",
            span=10,
        ),
        panels.named_bars(
            "Events received",
            f"By type and time of receipt. {_NO_TOOL}",
            counts_over_time("if(type = '', '(unreadable)', type)", _RECEIVED, "received_at"),
        ),
        panels.rows(
            "Last report of each agent",
            f"Of the agents that reported in the time range, the longest silent first. {_NO_TOOL}",
            f"""SELECT {AGENT}, max(received_at) AS `Last report`,
                dateDiff('second', max(received_at), $__toTime) AS `Silent for`, count() AS Events
                FROM {_RECEIVED} GROUP BY agent ORDER BY `Last report`, agent""",
            to_queue("Agent", agent=cell("Agent"), verdict="any"),
            units={"Silent for": panels.SECONDS},
        ),
        panels.lines(
            "Delay from event to receipt",
            f"By the agent's clock and ours. An import of old files shows as a peak. {_NO_TOOL}",
            over_time(_delays("received_at"), _RECEIVED, "received_at"),
            unit=panels.SECONDS,
            series=tuple(_PERCENTILES),
        ),
        panels.lines(
            "Delay from event to verdict",
            "Of passes in live traffic, since other verdicts may wait for the call timeout. A call's pairing passes "
            "only with its result, so it is left out.",
            over_time(_delays("judged_at"), findings("live AND verdict = 'passed' AND `check` != 'pairing'")),
            unit=panels.SECONDS,
            series=tuple(_PERCENTILES),
        ),
        panels.latest("Intake problems and failed checks", "Each original is kept.", intake),
    )
