from grafana_foundation_sdk.models.dashboard import Dashboard

from dashboards.generator import panels
from dashboards.generator.board import board
from dashboards.generator.links import TO_PROBLEM, cell, to_queue
from dashboards.generator.queries import AGENT, TOOL, counts_over_time, findings, shown, totals
from toolwitness.store.reads.statuses import STATUSES

_FLAGGED = totals("verdict != 'passed'")
_RELEASE = f"{shown('release')} AS Release"
_IN_VIEW = f"IN (SELECT problem FROM {_FLAGGED})"
_WHAT = f"reason AS Reason, {AGENT}, {TOOL}"
_DESCRIBED = "(SELECT id AS problem, status, verdict, reason, agent, tool, cause, action FROM problems) AS described"


def build() -> Dashboard:
    by_status = ", ".join(f"countIf(status = '{status}') AS {status}" for status in STATUSES)
    return board(
        "problems",
        "Problems and releases",
        "What keeps going wrong, and which release brought it.",
        panels.figures(
            "Problems by status",
            "Those with a finding in the time range, by the status that they have now.",
            f"SELECT {by_status} FROM problems WHERE id {_IN_VIEW}",
            span=24,
        ),
        panels.rows(
            "Problems",
            "Blocks first, then by conversations touched; fixed and muted ones last. Figures are of the time range.",
            f"""SELECT problem AS Problem, status AS Status, verdict AS Verdict, {_WHAT}, cause AS Cause, Findings,
                Conversations, Users, `Last seen`, `Last release`, action AS Action FROM (
                SELECT problem, sum(findings) AS Findings, uniqExactArray(conversations) AS Conversations,
                uniqExactArray(users) AS Users, max(last_time) AS `Last seen`,
                argMax({shown("release")}, last_time) AS `Last release` FROM {_FLAGGED} GROUP BY problem) AS counted
                JOIN {_DESCRIBED} USING problem
                ORDER BY status IN ('fixed', 'muted'), verdict != 'blocked', Conversations DESC, problem""",
            TO_PROBLEM,
            to_queue("Findings", verdict="any", problem=cell("Problem")),
            span=24,
        ),
        panels.rows(
            "What problems cost",
            "Spent over all time on the problems in the time range. The cost leaves out tokens with no price.",
            f"""SELECT problem AS Problem, {_WHAT}, cost AS Cost, tokens AS Tokens, unpriced_tokens AS `With no price`
                FROM problem_costs JOIN {_DESCRIBED} USING problem WHERE tokens > 0 AND problem {_IN_VIEW}
                ORDER BY cost DESC, tokens DESC, problem""",
            TO_PROBLEM,
            units={"Cost": "currencyUSD"},
        ),
        panels.rows(
            "What models cost",
            "Calls with no known price or no token counts are left out of the cost.",
            f"""SELECT {shown("model")} AS Model, sum(cost) AS Cost, count() AS Calls,
                countIf(cost IS NULL) AS `With no cost`,
                sum(input_tokens) AS Input, sum(cached_tokens) AS Cached, sum(output_tokens) AS Output
                FROM {findings(view="(SELECT *, '' AS tool FROM model_calls)")}
                GROUP BY model ORDER BY Cost DESC, Calls DESC, Model""",
            units={"Cost": "currencyUSD"},
        ),
        panels.rows(
            "Releases",
            "The newest first. The share is of the release's conversations, muted problems included.",
            f"""SELECT {_RELEASE}, min(time) AS `First seen`, uniqExact(conversation) AS Conversations,
                uniqExactIf(conversation, verdict = 'blocked') AS `With a block`,
                `With a block` / Conversations AS `Faulty share`, countIf(verdict = 'blocked') AS blocked,
                countIf(verdict = 'unobservable') AS unobservable
                FROM {findings()} GROUP BY release ORDER BY `First seen` DESC, release""",
            *(to_queue(verdict, verdict=verdict, release=cell("Release")) for verdict in ("blocked", "unobservable")),
        ),
        panels.named_bars(
            "Blocks by release",
            "By the time of the first event that shows each.",
            counts_over_time(shown("release"), totals("verdict = 'blocked'")),
        ),
        panels.rows(
            "Problems by release",
            "The share of a release's conversations that had the problem, by conversations touched. To tell a "
            "change from chance, use `toolwitness compare`.",
            f"""SELECT problem AS Problem, {_WHAT}, {_RELEASE}, Conversations,
                Conversations / total AS `Conversation share` FROM (
                SELECT problem, release, uniqExactArray(conversations) AS Conversations FROM {_FLAGGED}
                GROUP BY problem, release) AS counted
                JOIN (SELECT release, uniqExact(conversation) AS total FROM {findings()} GROUP BY release) AS everything
                USING release JOIN {_DESCRIBED} USING problem ORDER BY Conversations DESC, Problem, Release""",
            TO_PROBLEM,
            span=24,
        ),
        panels.rows(
            "Regressions",
            "Problems in the time range that came back after they were marked fixed. Figures are since the fix.",
            f"""SELECT problem AS Problem, {_WHAT}, fixed_at AS Fixed, regressed_at AS `Came back`,
                arrayStringConcat(releases, ', ') AS Releases, findings AS Findings
                FROM regressions JOIN {_DESCRIBED} USING problem WHERE problem {_IN_VIEW}
                ORDER BY regressed_at DESC, problem""",
            TO_PROBLEM,
        ),
        panels.rows(
            "Status changes",
            "Of the problems in the time range, whenever they were made. The newest first.",
            f"""SELECT time AS Time, problem AS Problem, status AS Status, changed_by AS Who, note AS Note
                FROM problem_statuses WHERE problem {_IN_VIEW} ORDER BY time DESC, problem""",
            TO_PROBLEM,
        ),
    )
