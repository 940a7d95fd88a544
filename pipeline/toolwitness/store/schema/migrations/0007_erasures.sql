CREATE TABLE IF NOT EXISTS stored_erasures
(
    name_digest FixedString(32) CODEC(NONE),
    epoch       UInt32,
    erased_at   Int64,
    cause       LowCardinality(String),
    erased_by   LowCardinality(String),
    events      UInt64,
    until       Int64,
    marks       Array(UInt64) CODEC(NONE)
)
ENGINE = ReplacingMergeTree
ORDER BY (name_digest, epoch, erased_at)
SETTINGS index_granularity = 128,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 10
COMMENT 'Internal. Each erasure. Events dated up to until stay out, as do those whose digest begins with one of marks. The conversation may begin afresh at epoch. Times are microseconds.';

CREATE VIEW IF NOT EXISTS erasures AS
SELECT lower(hex(name_digest)) AS conversation_digest, fromUnixTimestamp64Micro(stored.erased_at, 'UTC') AS erased_at,
    cause, erased_by, events
FROM stored_erasures AS stored FINAL
COMMENT 'A row for each time a conversation was erased. conversation_digest is the SHA-256 of its name, which is not kept. cause is request or retention; erased_by is who asked, and empty for retention.';
