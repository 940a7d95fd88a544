CREATE TABLE IF NOT EXISTS stored_intents
(
    writer        String,
    revision      Int64,
    since         Int64,
    due           Int64,
    conversations Array(UInt32),
    written_at    DateTime('UTC') DEFAULT now()
)
ENGINE = ReplacingMergeTree(revision)
ORDER BY writer
TTL written_at + INTERVAL 7 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1
COMMENT 'Internal. For each worker, the CRC-32 of the conversations that it writes to, until it has proof that it still owned them. Times are in microseconds.';
