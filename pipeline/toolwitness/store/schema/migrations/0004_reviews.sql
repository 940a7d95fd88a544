CREATE TABLE IF NOT EXISTS stored_reviews
(
    finding      String,
    reviewer     LowCardinality(String),
    time_us      Int64 EPHEMERAL 0,
    time         DateTime64(6, 'UTC') DEFAULT fromUnixTimestamp64Micro(time_us, 'UTC'),
    decision     LowCardinality(String),
    note         String CODEC(ZSTD(1)),
    conversation String,
    `check`      LowCardinality(String),
    verdict      LowCardinality(String),
    reason       LowCardinality(String),
    seen         String CODEC(ZSTD(1))
)
-- Append-only: the key merges nothing but an insert that was repeated.
ENGINE = ReplacingMergeTree
ORDER BY (finding, reviewer, time)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 10
COMMENT 'Internal. Every review, with a copy of its finding as the reviewer saw it.';

CREATE VIEW IF NOT EXISTS reviews AS
SELECT finding, reviewer, time, decision, note, conversation, `check`, verdict, reason, seen,
    toBool((finding, verdict, reason) NOT IN (
        SELECT id, verdict, reason FROM findings WHERE conversation IN (SELECT conversation FROM stored_reviews)
            AND id IN (SELECT finding FROM stored_reviews))) AS stale
FROM stored_reviews FINAL
COMMENT 'Every review, changes of mind included. seen is the finding as it was seen, as JSON; check, verdict and reason are from it. stale: that verdict or reason has since changed, or the finding was withdrawn.';

CREATE VIEW IF NOT EXISTS review_outcomes AS
SELECT finding, verdict, reason,
    multiIf(
        has(groupArray(last_decision) AS decisions, 'correct') AND has(decisions, 'incorrect'), 'disputed',
        has(decisions, 'correct'), 'correct',
        has(decisions, 'incorrect'), 'incorrect',
        'unsure') AS outcome,
    count() AS reviewers, min(first_time) AS first_reviewed_at, max(last_time) AS last_reviewed_at
FROM
(
    SELECT finding, verdict, reason, argMax(decision, time) AS last_decision, min(time) AS first_time,
        max(time) AS last_time
    FROM stored_reviews
    GROUP BY finding, verdict, reason, reviewer
)
GROUP BY finding, verdict, reason
COMMENT 'What the reviewers, each by their latest decision, make of a finding with this verdict and reason: correct, incorrect, unsure or disputed. Join it to findings on all three, which leaves stale reviews out.';
