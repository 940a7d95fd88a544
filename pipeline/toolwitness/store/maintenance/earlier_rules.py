"""What earlier releases judged otherwise, so that `verify` does not take their findings for damage."""

from collections.abc import Collection

from toolwitness.findings.catalogue import CHECKS, REASONS
from toolwitness.store.engine.database import Database

_OF_FORMAT_7 = """
    allow_list_unknown already_answered arguments_invented arguments_not_captured auto_truncation broken_json
    call_not_seen check_failed citation_not_found completed content_not_captured content_removed context_overflow
    draft_patched duplicate_call_id duplicate_result fabricated_result fallback_allowed fallback_not_allowed
    foreign_block gateway_bypassed gateway_required held history_not_visible id_conflict impossible_next_action
    input_truncated invalid_arguments invalid_call_executed invalid_call_id invalid_turn_order missing_result
    missing_signature model_not_allowed needless_reduction not_smaller original_discarded original_not_recorded
    original_not_seen original_preserved orphan_result pair_split paired paired_by_repair partial_output_unknown
    partial_stream_spliced provider_unavailable published published_blocked_citation published_unverified
    quote_mismatch reduced reduced_after_store reduced_without_count refusal_retried refused_content refused_other
    refused_pairing regenerated regenerated_without_cause replayable restarted_whole result_after_content
    result_not_adjacent result_not_seen retried_call_not_seen round_total_overflow silent_reduction
    single_result_overflow smaller_reduced_first source_flag_changed source_unreachable still_over_cap
    stopped_by_gate stream_interrupted streaming_artifact substituted token_count_unavailable truncated_arguments
    unknown_event_type unreadable_event valid_arguments verified within_cap wrong_reason
"""
_OF_RULES_19 = """
    credential_exposed empty_reply failed_reply refused_tools repeated_call schema_mismatch schema_not_checked
    stream_interrupted unknown_stop cache_broken foreign_block input_truncated invalid_media invalid_turn_order
    model_calls_not_seen reasoning_unpaired refused_content refused_other refused_part unknown_error
"""
# By the version of the rules: the reasons that it gives in other cases, or in other words, than the one before it.
_CHANGED_IN = {
    17: {reason for _, reason in REASONS} - set(_OF_FORMAT_7.split()),
    19: {*_OF_RULES_19.split(), *CHECKS["tools"].reasons, *CHECKS["delivery"].reasons},
}


def changed_since(rules: int) -> set[str]:
    return {reason for version, reasons in _CHANGED_IN.items() if version > rules for reason in reasons}


def unmarked_rules(database: Database, names: Collection[str]) -> dict[str, int]:
    """The rules of conversations whose row does not say. Format 7 gave findings no `labels_json`.

    One that had no findings is known by its events, until a restore converts them.
    """
    query = """
        SELECT conversation FROM stored_findings WHERE conversation IN %(names)s
        GROUP BY conversation HAVING max(labels_json != '') = 0
        UNION ALL
        SELECT conversation FROM current_events WHERE conversation IN %(names)s
        GROUP BY conversation HAVING max(text_in != '') = 0"""
    oldest = database.rows(query, {"names": list(names)}) if names else ()
    return dict.fromkeys(names, 17) | {name: 7 for (name,) in oldest}
