"""What each reason's evidence can hold. A key is left out where it is not known."""

_TEXTS = """
    source answer thread cause path call_path result_path type arguments counted_by count_error marker reducer level
    stated_reason action adapter before after call error setting markup retry_of key source_model target_model draft
    looked_up_in outcome quote replaces stated_cause name detail check call_id found_in stop reply_path mending"""
_NUMBERS = """
    seq bytes cap tokens tokens_at_least tokens_at_most tokens_before tokens_after round_results round_tokens status
    chunks input_tokens cached_tokens output_tokens rounds more_faulty requests written_tokens
    written_for_an_hour_tokens"""
EVIDENCE_TYPES: dict[str, type | tuple[type, ...]] = {
    **dict.fromkeys(_TEXTS.split(), str),
    **dict.fromkeys(_NUMBERS.split(), int),
    **dict.fromkeys(("generic", "named_by_error"), bool),
    **dict.fromkeys(("also", "blocked", "unobservable", "unchecked", "digests"), (list, tuple)),
    **dict.fromkeys(("changes", "spent_on"), dict),
    "stated_cost": float,
    "round": (str, list),  # a call's has its name; an overflow's lists its largest results
}

_OF_ANY = "source also mending"
_PLACES = "call_path result_path named_by_error"
_OVERFLOW = "round round_results round_tokens result_path tokens_at_least"
_USAGE = "input_tokens cached_tokens output_tokens written_tokens written_for_an_hour_tokens stated_cost"
_OF_CHECKS = {
    "pairing": "answer thread",
    "arguments": "round seq thread",
    "history": "path type",
    "tools": "path type",
    "delivery": "result_path call_path reply_path cause",
    "size": "cap counted_by bytes tokens tokens_at_most",
    "reduction": "reducer generic level stated_reason cap tokens_before tokens_after",
    "repair": "action adapter call before after thread",
    "response": f"status error chunks spent_on {_USAGE}",
    "credentials": "found_in path call_id",
    "recovery": "retry_of",
    "routing": "key source_model target_model",
    "citation": "draft outcome looked_up_in quote error replaces",
    "publication": "draft stated_cause blocked unobservable unchecked more_faulty",
    "custom": "name detail",
    "intake": "digests",
}
_OF_REASONS = {
    **dict.fromkeys(("missing_result", "orphan_result"), f"{_PLACES} cause"),
    **dict.fromkeys(("duplicate_call_id", "duplicate_result", "invalid_call_id"), f"{_PLACES} cause"),
    **dict.fromkeys(("result_not_adjacent", "result_after_content"), _PLACES),
    **dict.fromkeys(("invalid_arguments", "truncated_arguments", "invalid_call_executed"), "arguments call_path"),
    **dict.fromkeys(("unknown_tool", "schema_mismatch"), "call_path"),
    **dict.fromkeys(("context_overflow", "refused_content", "refused_pairing", "refused_other"), "changes cause"),
    "single_result_overflow": f"{_OVERFLOW} marker reducer generic tokens_before tokens_after",
    "round_total_overflow": _OVERFLOW,
    "token_count_unavailable": "count_error",
    **dict.fromkeys(("failed_reply", "unknown_stop", "empty_reply"), "stop"),
    "refused_tools": "changes path cause",
    "auto_truncation": "setting",
    "call_as_text": "markup",
    "input_truncated": "call tokens tokens_before",
    "cache_broken": "requests tokens found_in before after",
    "repeated_call": "rounds",
    "run_failed": "call error",
    "check_failed": "check",
}


def evidence_keys(check: str, reason: str) -> list[str]:
    return f"{_OF_ANY} {_OF_CHECKS.get(check, '')} {_OF_REASONS.get(reason, '')}".split()
