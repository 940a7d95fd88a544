"""One module for each check: pure functions from a subject to an outcome. `JUDGES` lists them by type of subject."""

from collections.abc import Callable
from typing import Any, TypeAlias

from toolwitness.checks import (
    arguments,
    citation,
    credentials,
    custom,
    delivery,
    execution,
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
    tools,
)
from toolwitness.findings.policy import Policy
from toolwitness.subjects.base import Subject, UnjudgedInput
from toolwitness.subjects.claims import CitationClaim, DraftOutcome, ExposedCredential, FallbackClaim, OwnCheck
from toolwitness.subjects.outcome import Outcome
from toolwitness.subjects.threads import (
    BrokenCache,
    ConversationHistories,
    FailedRun,
    HistoryViolation,
    Loop,
    ModelAttempt,
    ReportedRepair,
    ToolInvocation,
)

Judge: TypeAlias = Callable[[Any, Policy], Outcome | None]

JUDGES: dict[type[Subject], dict[str, Judge]] = {
    ToolInvocation: {
        "pairing": pairing.judge,
        "arguments": arguments.judge,
        "delivery": delivery.judge,
        "size": size.judge,
        "reduction": reduction.judge,
        "execution": execution.judge_call,
    },
    FailedRun: {"execution": execution.judge_run},
    Loop: {"execution": execution.judge_loop},
    BrokenCache: {"execution": execution.judge_cache},
    HistoryViolation: {"history": history.judge_violation, "tools": tools.judge},
    ConversationHistories: {"history": history.judge_conversation},
    ModelAttempt: {"response": response.judge, "recovery": recovery.judge, "routing": routing.judge_call},
    ExposedCredential: {"credentials": credentials.judge},
    ReportedRepair: {"repair": repair.judge},
    FallbackClaim: {"routing": routing.judge_fallback},
    CitationClaim: {"citation": citation.judge},
    DraftOutcome: {"publication": publication.judge},
    OwnCheck: {"custom": custom.judge},
    UnjudgedInput: {"intake": intake.judge},
}
