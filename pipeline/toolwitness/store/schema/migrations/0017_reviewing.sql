CREATE TABLE IF NOT EXISTS stored_decision_times
(
    decision   String,
    time_us    Int64,
    written_at DateTime('UTC') DEFAULT now()
)
ENGINE = MergeTree
ORDER BY decision
TTL written_at + INTERVAL 1 DAY
-- Of several inserts with one deduplication token, ClickHouse keeps only the first.
SETTINGS non_replicated_deduplication_window = 1000
COMMENT 'Internal. The time of each recent decision, by its digest, so that two processes that both receive it write the same reviews.';

CREATE TABLE IF NOT EXISTS stored_sign_outs
(
    session    String,
    written_at DateTime('UTC') DEFAULT now()
)
ENGINE = ReplacingMergeTree
ORDER BY session
-- A session lasts 30 days, so by then it has expired anyway.
TTL written_at + INTERVAL 40 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1
COMMENT 'Internal. The digest of each session that was signed out.';
