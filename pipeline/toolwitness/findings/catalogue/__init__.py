"""Every reason's verdict, explanation and action. The terminal, the pages and the docs all read them from here."""

from toolwitness.findings.catalogue.entries import Check, Reason
from toolwitness.findings.catalogue.exchanges import ARGUMENTS, CREDENTIALS, EXECUTION, HISTORY, PAIRING, RESPONSE, SIZE
from toolwitness.findings.catalogue.reports import (
    CITATION,
    INTAKE,
    OWN_REASONS,
    PUBLICATION,
    RECOVERY,
    REDUCTION,
    REPAIR,
    ROUTING,
)
from toolwitness.findings.catalogue.tools import DELIVERY, TOOLS

__all__ = ["CAUSES", "CHECKS", "OWN_REASONS", "REASONS", "Check", "Reason"]

CHECKS: dict[str, Check] = {
    "pairing": Check("each call, and each result with no call", PAIRING),
    "arguments": Check("each call", ARGUMENTS),
    "history": Check("each offending block or turn, or else the conversation", HISTORY),
    "tools": Check("each offending definition of a tool, in a request that was not accepted", TOOLS),
    "delivery": Check("each call or result that a request holds in a damaged form, or omits", DELIVERY),
    "size": Check("each result", SIZE),
    "reduction": Check("each reduction", REDUCTION),
    "repair": Check("each repair", REPAIR),
    "response": Check("each model call that has a status, a response or an error", RESPONSE),
    "execution": Check(
        "each loop, each broken cache, each run that failed, and each call that failed or was denied", EXECUTION
    ),
    "credentials": Check("each credential in a conversation's requests", CREDENTIALS),
    "recovery": Check("each model call with `retry_of`", RECOVERY),
    "routing": Check("each fallback of each config", ROUTING),
    "citation": Check("each check of a citation", CITATION),
    "publication": Check("each decision, by each citation's latest check before it", PUBLICATION),
    "custom": Check("each `check.result`, with that event's own verdict and reason", {}),
    "intake": Check("input that cannot be judged", INTAKE),
}

REASONS: dict[tuple[str, str], Reason] = {
    (name, reason): entry for name, check in CHECKS.items() for reason, entry in check.reasons.items()
}

# The values of `evidence.cause`, for missing_result, orphan_result and result_altered. A refusal's is its wording.
CAUSES: dict[str, str] = {
    "tool_failed": "The tool failed, and its error result was left out of the history.",
    "result_dropped": "The tool's result was recorded, but left out of the history.",
    "id_mismatch": "An unanswered call and a stray result stand together, so an id was changed on one side.",
    "invalid_call": "The call's arguments are broken, so it was never run and nothing answered it.",
    "history_trimmed": "The call was seen earlier, so trimming or compaction cut between it and its result.",
    "emptied": "The tool returned something, and the model got nothing.",
    "cut": "The result was cut on its way to the model, and nothing tells the model so.",
    "swapped": "Results were matched to calls by their order, or by an id that two calls have.",
    "unknown": "The record does not show why. Most often a run was interrupted, a tool raised, or a history was cut.",
}

# The reasons that a setting of the telemetry can cause. Their action is then to change that setting.
LEFT_OUT = frozenset(
    {"content_not_captured", "arguments_not_captured", "history_not_visible", "token_count_unavailable"}
)
