from grafana_foundation_sdk.models.dashboard import Dashboard

from dashboards.generator import panels
from dashboards.generator.board import board
from dashboards.generator.queries import counts_over_time, totals


def build() -> Dashboard:
    citations, drafts = totals("`check` = 'citation'"), totals("`check` = 'publication'")
    unobservable = totals("verdict = 'unobservable'")
    return board(
        "citations",
        "Citations and unobservable checks",
        "Whether citations hold, and where no check could see.",
        panels.verdict_figures(
            "Citations", "A source that cannot be reached is unobservable: neither passed nor blocked.", citations
        ),
        panels.verdict_figures("Drafts", panels.explained("publication", "held", "stopped_by_gate"), drafts),
        panels.verdict_bars("Citations over time", "An outage of the source shows as unobservable.", citations),
        panels.named_bars(
            "Unobservable over time",
            "Of every check. A rise means that something has stopped being checked.",
            counts_over_time("concat(`check`, ': ', reason)", unobservable),
        ),
        panels.reasons(
            "Citations and drafts by reason",
            "Every outcome of the citation and publication checks.",
            totals("`check` IN ('citation', 'publication')"),
        ),
        panels.reasons("Unobservable by reason", "What would let each check see again.", unobservable),
        panels.latest(
            "Published without a passed citation",
            panels.explained("publication", "published_blocked_citation", "published_unverified"),
            "`check` = 'publication' AND reason IN ('published_blocked_citation', 'published_unverified')",
        ),
    )
