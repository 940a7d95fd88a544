-- The rows that stand, for toolwitness's own queries and the other views.

CREATE OR REPLACE VIEW current_events AS
SELECT * FROM stored_events FINAL WHERE NOT moved
COMMENT 'Internal. Each original once, without the spans that have moved to another conversation.';

CREATE OR REPLACE VIEW current_messages AS
SELECT * FROM stored_messages FINAL WHERE NOT moved
COMMENT 'Internal. Each message once, without those of spans that have moved.';

CREATE OR REPLACE VIEW current_findings AS
SELECT *, labels, cause, call_answer, call_outcome, call_seq, is_generic, is_in_history, is_marked, thread_name,
    round_name, reducer_name, reducer_level, stated_reason, repaired_call, repair_adapter, repair_action, target_model,
    error_text, result_tokens, tokens_cap, tokens_of_round, tokens_unreduced, tokens_reduced, tokens_in, tokens_cached,
    tokens_out, spent_on, written_briefly, written_for_long, stated_cost, quote_text
FROM stored_findings FINAL
WHERE NOT withdrawn
COMMENT 'Internal. Each finding as it stands now, with a column for what is asked of its evidence.';
