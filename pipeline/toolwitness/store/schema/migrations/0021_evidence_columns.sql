-- What the views, filters and alerts ask of a finding's evidence. findings/catalogue/evidence.py declares the keys.
-- Those that every page's range is scanned for are stored. The others are parsed for the rows that a query chooses.
ALTER TABLE stored_findings
    ADD COLUMN IF NOT EXISTS call_answer LowCardinality(String)
        MATERIALIZED if(`check` = 'pairing', JSONExtractString(evidence, 'answer'), ''),
    ADD COLUMN IF NOT EXISTS is_generic Bool
        MATERIALIZED if(`check` = 'reduction' OR (`check` = 'size' AND verdict = 'blocked'),
            JSONExtractBool(evidence, 'generic'), 0),
    ADD COLUMN IF NOT EXISTS call_outcome String ALIAS
        multiIf(`check` != 'pairing', '', call_answer IN ('ok', 'error'), call_answer, 'unknown'),
    ADD COLUMN IF NOT EXISTS is_in_history Bool ALIAS
        hasAny(JSONExtractKeys(evidence), ['path', 'call_path', 'result_path', 'named_by_error']),
    ADD COLUMN IF NOT EXISTS is_marked Bool ALIAS JSONHas(evidence, 'marker'),
    ADD COLUMN IF NOT EXISTS thread_name Nullable(String) ALIAS JSONExtract(evidence, 'thread', 'Nullable(String)'),
    ADD COLUMN IF NOT EXISTS round_name String ALIAS JSONExtractString(evidence, 'round'),
    ADD COLUMN IF NOT EXISTS reducer_name String ALIAS JSONExtractString(evidence, 'reducer'),
    ADD COLUMN IF NOT EXISTS reducer_level String ALIAS JSONExtractString(evidence, 'level'),
    ADD COLUMN IF NOT EXISTS stated_reason String ALIAS JSONExtractString(evidence, 'stated_reason'),
    ADD COLUMN IF NOT EXISTS repaired_call String ALIAS JSONExtractString(evidence, 'call'),
    ADD COLUMN IF NOT EXISTS repair_adapter String ALIAS JSONExtractString(evidence, 'adapter'),
    ADD COLUMN IF NOT EXISTS repair_action String ALIAS JSONExtractString(evidence, 'action'),
    ADD COLUMN IF NOT EXISTS target_model String ALIAS JSONExtractString(evidence, 'target_model'),
    ADD COLUMN IF NOT EXISTS error_text String ALIAS JSONExtractString(evidence, 'error'),
    ADD COLUMN IF NOT EXISTS result_tokens Nullable(Int64) ALIAS JSONExtract(evidence, 'tokens', 'Nullable(Int64)'),
    ADD COLUMN IF NOT EXISTS tokens_cap Nullable(Int64) ALIAS JSONExtract(evidence, 'cap', 'Nullable(Int64)'),
    ADD COLUMN IF NOT EXISTS tokens_of_round Nullable(Int64) ALIAS JSONExtract(evidence, 'round_tokens', 'Nullable(Int64)'),
    ADD COLUMN IF NOT EXISTS tokens_unreduced Nullable(Int64) ALIAS JSONExtract(evidence, 'tokens_before', 'Nullable(Int64)'),
    ADD COLUMN IF NOT EXISTS tokens_reduced Nullable(Int64) ALIAS JSONExtract(evidence, 'tokens_after', 'Nullable(Int64)'),
    ADD COLUMN IF NOT EXISTS tokens_in Nullable(Int64) ALIAS JSONExtract(evidence, 'input_tokens', 'Nullable(Int64)'),
    ADD COLUMN IF NOT EXISTS tokens_cached Nullable(Int64) ALIAS JSONExtract(evidence, 'cached_tokens', 'Nullable(Int64)'),
    ADD COLUMN IF NOT EXISTS tokens_out Nullable(Int64) ALIAS JSONExtract(evidence, 'output_tokens', 'Nullable(Int64)'),
    ADD COLUMN IF NOT EXISTS call_seq Int64 ALIAS JSONExtractInt(evidence, 'seq');
