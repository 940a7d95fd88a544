-- A projection is written and rewritten with its rows, so no crash or writer can change an hour and keep its checksum.
ALTER TABLE stored_findings
    MODIFY SETTING deduplicate_merge_projection_mode = 'rebuild', lightweight_mutation_projection_mode = 'rebuild';

ALTER TABLE stored_findings
    ADD PROJECTION IF NOT EXISTS checksums (
        SELECT toStartOfHour(time), model, count(), min(time), max(time),
            sum(cityHash64(id, version, withdrawn, time, judged_at, live, verdict, reason, problem, agent, tool, action,
                ifNull(toUInt8(enforced), 2), resolved, release, environment, user, provider, model, evidence))
        GROUP BY toStartOfHour(time), model);

ALTER TABLE stored_findings MATERIALIZE PROJECTION checksums;

ALTER TABLE stored_reviews
    MODIFY SETTING deduplicate_merge_projection_mode = 'rebuild', lightweight_mutation_projection_mode = 'rebuild';

ALTER TABLE stored_reviews
    ADD PROJECTION IF NOT EXISTS checksums (
        SELECT substring(JSONExtractString(seen, 'time'), 1, 13), sum(cityHash64(finding, reviewer, time, decision))
        GROUP BY substring(JSONExtractString(seen, 'time'), 1, 13));

ALTER TABLE stored_reviews MATERIALIZE PROJECTION checksums;

CREATE TABLE IF NOT EXISTS stored_hours
(
    hour     DateTime('UTC'),
    revision Int64,
    checksum UInt64
)
ENGINE = ReplacingMergeTree(revision)
ORDER BY hour
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 10
COMMENT 'Internal. For each hour, the revision of its totals that is whole, and the checksum of the rows that it was added up from.';

CREATE TABLE IF NOT EXISTS stored_totals
(
    revision       Int64,
    hour           DateTime('UTC'),
    judged_hour    DateTime('UTC'),
    verdict        LowCardinality(String),
    problem        LowCardinality(String),
    `check`        LowCardinality(String),
    reason         LowCardinality(String),
    agent          LowCardinality(String),
    tool           LowCardinality(String),
    cause          LowCardinality(String),
    action         LowCardinality(String),
    release        LowCardinality(String),
    environment    LowCardinality(String),
    call_outcome   LowCardinality(String),
    review         LowCardinality(String),
    enforced       Nullable(Bool),
    resolved       Bool,
    live           Bool,
    is_generic     Bool,
    findings       UInt64,
    time           DateTime64(6, 'UTC'),
    last_time      DateTime64(6, 'UTC'),
    judged_at      DateTime64(6, 'UTC'),
    last_judged_at DateTime64(6, 'UTC'),
    judged_minutes Array(UInt8),
    conversations  Array(UInt64),
    users          Array(UInt64),
    block_ids      Array(UInt64),
    occurrences    Array(Tuple(DateTime64(6, 'UTC'), DateTime64(6, 'UTC')))
)
ENGINE = MergeTree
ORDER BY (verdict, hour, revision, problem)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 10
COMMENT 'Internal. The rows of counted_findings, added up by hour. Only the revisions that the hours view names count.';

CREATE TABLE IF NOT EXISTS stored_spending
(
    revision        Int64,
    hour            DateTime('UTC'),
    finding         String CODEC(ZSTD(1)),
    block_id        UInt64,
    tokens          Int64,
    model_calls     UInt64,
    cost            Nullable(Float64),
    unpriced_tokens Int64
)
ENGINE = MergeTree
ORDER BY (hour, revision)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 10
COMMENT 'Internal. The rows of counted_spending, added up by hour. Only the revisions that the hours view names count.';
