CREATE TABLE IF NOT EXISTS stored_downloads
(
    conversation  String,
    time_us       Int64,
    downloaded_by String,
    event         String,
    digest        String
)
ENGINE = ReplacingMergeTree
ORDER BY (conversation, time_us, downloaded_by, digest)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1
COMMENT 'Internal. Each download of an original from the pages or the API.';
