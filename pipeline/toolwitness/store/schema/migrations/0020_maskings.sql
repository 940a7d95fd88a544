CREATE TABLE IF NOT EXISTS stored_maskings
(
    time         Int64,
    kinds        Array(String),
    has_patterns Bool,
    patterns     String
)
ENGINE = ReplacingMergeTree
ORDER BY time
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1
COMMENT 'Internal. Each masking that the store has had; the last applies. patterns is encrypted with the mask key, and so also tells that key from others. time is in microseconds.';
