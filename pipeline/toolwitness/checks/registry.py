"""Which checks judge which kind of subject."""

from collections.abc import Callable
from typing import Any, TypeAlias

from toolwitness.checks import (
    arguments,
    citation,
    custom,
    history,
    intake,
    pairing,
    publication,
    recovery,
    reduction,
    repair,
    response,
    routing,
    size,
)
from toolwitness.checks.outcome import Outcome
from toolwitness.checks.subjects import (
    Attempt,
    Citation,
    Decision,
    FallbackClaim,
    Histories,
    HistoryViolation,
    OwnCheck,
    Repair,
    Subject,
    Unjudged,
    Use,
)
from toolwitness.findings.policy import Policy

Judge: TypeAlias = Callable[[Any, Policy], Outcome | None]

JUDGES: dict[type[Subject], dict[str, Judge]] = {
    Use: {"pairing": pairing.judge, "arguments": arguments.judge, "size": size.judge, "reduction": reduction.judge},
    HistoryViolation: {"history": history.judge_offender},
    Histories: {"history": history.judge_conversation},
    Attempt: {"response": response.judge, "recovery": recovery.judge, "routing": routing.judge_call},
    Repair: {"repair": repair.judge},
    FallbackClaim: {"routing": routing.judge_fallback},
    Citation: {"citation": citation.judge},
    Decision: {"publication": publication.judge},
    OwnCheck: {"custom": custom.judge},
    Unjudged: {"intake": intake.judge},
}
