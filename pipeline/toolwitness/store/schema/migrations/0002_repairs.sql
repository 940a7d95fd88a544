-- A time in JSON is inserted through an EPHEMERAL column, since servers differ on what a bare number means.
CREATE TABLE IF NOT EXISTS stored_repairs
(
    conversation String CODEC(ZSTD(1)),
    event        String CODEC(ZSTD(1)),
    digest       String CODEC(ZSTD(1)),
    time_us      Int64 EPHEMERAL 0,
    time         DateTime64(6, 'UTC') DEFAULT fromUnixTimestamp64Micro(time_us, 'UTC') CODEC(Delta, ZSTD(1)),
    dialect      LowCardinality(String),
    edits        String CODEC(ZSTD(1)),
    patch        String CODEC(ZSTD(1)),
    unmended     String CODEC(ZSTD(1)),
    warnings     Array(String) CODEC(ZSTD(1))
)
ENGINE = ReplacingMergeTree
ORDER BY (conversation, event, digest)
SETTINGS index_granularity = 1024, index_granularity_bytes = 1048576,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 10
COMMENT 'Internal. The repair of each original whose history holds a block.';

CREATE VIEW IF NOT EXISTS repairs AS
SELECT conversation, event, digest, time, dialect, edits, patch, unmended, warnings
FROM stored_repairs FINAL
COMMENT 'One row for each event whose history holds a block. digest names its original, which is untouched. patch is a JSON Patch to its request or messages; edits and unmended are JSON lists of what that mends and leaves.';
