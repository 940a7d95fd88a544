CREATE TABLE IF NOT EXISTS stored_alerts
(
    id          String,
    rule        LowCardinality(String),
    title       String,
    labels      Map(String, String),
    summary     String,
    action      String,
    path        String,
    fired_at    Int64,
    told        Map(String, String),
    clear_since Nullable(Int64),
    resolved_at Nullable(Int64),
    version     UInt64
)
ENGINE = ReplacingMergeTree(version)
ORDER BY id
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 10
COMMENT 'Internal. Each alert from firing to resolving, and what each receiver has been told. Times are microseconds.';

CREATE TABLE IF NOT EXISTS alert_turns (holder String, released UInt8, claimed_at DateTime('UTC') DEFAULT now())
ENGINE = ReplacingMergeTree(released)
ORDER BY holder
TTL claimed_at + INTERVAL 1 DAY
SETTINGS old_parts_lifetime = 10
COMMENT 'Internal. Claims by which evaluators of alerts take turns, so that no two send the same message.';

CREATE VIEW IF NOT EXISTS alerts AS
SELECT id, rule, title, labels, if(stored.resolved_at IS NULL, 'firing', 'resolved') AS state,
    fromUnixTimestamp64Micro(stored.fired_at, 'UTC') AS fired_at,
    fromUnixTimestamp64Micro(stored.resolved_at, 'UTC') AS resolved_at,
    summary, action, path, told
FROM stored_alerts AS stored FINAL
COMMENT 'A row for each time an alert fired. state is firing or resolved. summary has the latest figures at which its rule held, and path leads into the review pages. told is the last thing each receiver accepted: nothing, firing or resolved.';
