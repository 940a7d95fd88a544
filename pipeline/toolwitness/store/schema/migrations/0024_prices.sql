CREATE TABLE IF NOT EXISTS stored_prices
(
    provider String,
    model    String,
    source   String,
    rates    Array(Tuple(since Int64, starts Int32, ends Int32, above Int64, input Float64, cached Float64,
        written Float64, written_for_an_hour Float64, output Float64)),
    revision Int64
)
ENGINE = ReplacingMergeTree(revision)
ORDER BY (provider, model)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1
COMMENT 'Internal. US dollars for a million tokens of each model that was called. The provider * marks a price from the settings. The last rate that fits a call applies.';

ALTER TABLE stored_findings
    ADD COLUMN IF NOT EXISTS written_briefly Int64 ALIAS JSONExtractInt(evidence, 'written_tokens'),
    ADD COLUMN IF NOT EXISTS written_for_long Int64 ALIAS JSONExtractInt(evidence, 'written_for_an_hour_tokens'),
    ADD COLUMN IF NOT EXISTS stated_cost Nullable(Float64) ALIAS JSONExtract(evidence, 'stated_cost', 'Nullable(Float64)'),
    ADD COLUMN IF NOT EXISTS quote_text String ALIAS JSONExtractString(evidence, 'quote');
