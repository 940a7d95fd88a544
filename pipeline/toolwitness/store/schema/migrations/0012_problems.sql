-- A column of its own, so that listing problems reads no evidence.
ALTER TABLE stored_findings
    ADD COLUMN IF NOT EXISTS cause LowCardinality(String) MATERIALIZED
        if(verdict != 'passed' AND JSONType(evidence, 'cause') = 'String', JSONExtractString(evidence, 'cause'), '');

-- It outlives erasure and retention, so it holds nothing that an agent wrote: a problem's id is a hash, and so is each
-- of the releases that the problem had been seen in when it was fixed.
CREATE TABLE IF NOT EXISTS stored_problem_statuses
(
    problem        String,
    time_us        Int64 EPHEMERAL 0,
    time           DateTime64(6, 'UTC') DEFAULT fromUnixTimestamp64Micro(time_us, 'UTC'),
    changed_by     LowCardinality(String),
    status         LowCardinality(String),
    note           String CODEC(ZSTD(1)),
    until_us       Nullable(Int64) EPHEMERAL NULL,
    until          Nullable(DateTime64(6, 'UTC')) DEFAULT fromUnixTimestamp64Micro(until_us, 'UTC'),
    release_hashes Array(UInt64)
)
-- Append-only: the key merges nothing but an insert that was repeated.
ENGINE = ReplacingMergeTree
ORDER BY (problem, time, changed_by, status)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 10
COMMENT 'Internal. Every status that a person gave a problem.';

CREATE VIEW IF NOT EXISTS problem_statuses AS
SELECT problem, time, changed_by, status, note, until,
    toBool(row_number() OVER (PARTITION BY problem ORDER BY time DESC, changed_by DESC, status DESC) = 1) AS latest
FROM stored_problem_statuses FINAL
COMMENT 'Every status that a person gave a problem: open, acknowledged, fixed or muted. until is when a mute ends, or NULL. latest marks the last one of each problem.';

CREATE VIEW IF NOT EXISTS muted_problems AS
SELECT problem, time AS muted_at, until
FROM problem_statuses
WHERE latest AND status = 'muted' AND (until IS NULL OR until > now64(6, 'UTC'))
COMMENT 'Each problem that is muted now. It reads no findings.';

-- Both clocks must be past the fix: `time` keeps out old events that were imported late, and `judged_at` keeps out
-- findings that were already known, from an agent whose clock runs ahead. A file without times takes the time of its
-- import, which says nothing of when it happened, so a finding that is not live must be older than its import.
CREATE VIEW IF NOT EXISTS regressions AS
WITH fixes AS (
    SELECT problem, time AS fixed_at, release_hashes FROM stored_problem_statuses
    WHERE (problem, time) IN (SELECT problem, time FROM problem_statuses WHERE latest AND status = 'fixed')
        AND status = 'fixed'
    LIMIT 1 BY problem)
SELECT problem, fixed_at, min(first_after) AS regressed_at, max(last_after) AS last_seen, sum(later) AS findings,
    arraySort(groupArrayIf(release, release != '')) AS releases
FROM
(
    SELECT toString(f.problem) AS problem, fixed_at, toString(release) AS release,
        countIf((time > fixed_at AND judged_at > fixed_at
            AND (live OR time NOT BETWEEN judged_at - INTERVAL 10 MINUTE AND judged_at)) AS is_later) AS later,
        minIf(time, is_later) AS first_after, maxIf(time, is_later) AS last_after
    FROM findings AS f JOIN fixes ON f.problem = fixes.problem
    WHERE f.problem IN (SELECT problem FROM fixes)
    GROUP BY problem, fixed_at, release
    HAVING later > 0 AND (release = '' OR (later = count()
        AND (problem, sipHash64(release)) NOT IN (SELECT problem, arrayJoin(release_hashes) FROM fixes)))
)
GROUP BY problem, fixed_at
COMMENT 'Each fixed problem that has happened again since, in a release that it had not been seen in or with none known. findings, releases and the times are of those occurrences.';

-- The hash must equal `problem_id` in findings/finding.py. It tells a first cause from the blocks that it caused.
CREATE VIEW IF NOT EXISTS problems AS
SELECT p.id AS id,
    multiIf(
        p.id IN (SELECT problem FROM regressions), 'regressed',
        s.status = '' OR (s.status = 'muted' AND p.id NOT IN (SELECT problem FROM muted_problems)), 'open',
        toString(s.status)) AS status,
    own.1 AS `check`, own.2 AS reason, own.3 AS agent, own.4 AS tool, own.5 AS cause, own.6 AS verdict,
    findings, conversations, users, first_seen, first_release, last_seen, last_release, trend,
    correct, incorrect, correct / nullIf(correct + incorrect, 0) AS share_correct, own.7 AS action
FROM
(
    SELECT toString(problem) AS id,
        argMax(kind, (lower(hex(substring(SHA256(concat(
            kind.1, char(0), kind.2, char(0), kind.3, char(0), kind.4, char(0), kind.5)), 1, 8))) = problem, last)) AS own,
        sum(size) AS findings, uniqExactMerge(in_conversations) AS conversations, uniqExactIfMerge(of_users) AS users,
        min(first) AS first_seen, argMin(release, (first, release)) AS first_release,
        max(last) AS last_seen, argMax(release, (last, release)) AS last_release,
        sumMap(map(day, size)) AS trend, sum(judged_correct) AS correct, sum(judged_incorrect) AS incorrect
    FROM
    (
        SELECT problem, toString(f.release) AS release, toDate(time) AS day,
            CAST((`check`, reason, agent, tool, cause, verdict, action),
                'Tuple(String, String, String, String, String, String, String)') AS kind,
            count() AS size, min(time) AS first, max(time) AS last,
            uniqExactState(conversation) AS in_conversations, uniqExactIfState(user, user != '') AS of_users,
            countIf((id, verdict, reason) IN (
                SELECT finding, verdict, reason FROM review_outcomes WHERE outcome = 'correct')) AS judged_correct,
            countIf((id, verdict, reason) IN (
                SELECT finding, verdict, reason FROM review_outcomes WHERE outcome = 'incorrect')) AS judged_incorrect
        FROM stored_findings AS f FINAL
        WHERE NOT withdrawn AND verdict != 'passed'
        GROUP BY problem, f.release, day, `check`, reason, agent, tool, cause, verdict, action
    )
    GROUP BY problem
) AS p
LEFT JOIN (SELECT problem, status FROM problem_statuses WHERE latest) AS s ON p.id = s.problem
COMMENT 'The findings that did not pass, grouped by check, reason, agent, tool and cause. A block that another block caused counts under its first cause. status is open, acknowledged, fixed, regressed or muted. trend is the number of findings by day.';

CREATE OR REPLACE VIEW review_backlog AS
SELECT id AS finding, conversation, subject, time, judged_at, live, agent, tool, verdict, reason, `check`,
    enforced, resolved, message, greatest(dateDiff('second', time, now64(6, 'UTC')), 0) AS age_seconds,
    release, environment, user, labels, problem
FROM findings
WHERE verdict = 'blocked' AND problem NOT IN (SELECT problem FROM muted_problems) AND (id, reason) NOT IN (
    SELECT r.finding, r.reason FROM stored_reviews AS r WHERE r.verdict = 'blocked')
COMMENT 'Each block that nobody has reviewed as it stands now, unless its problem is muted. A stale review does not count. age_seconds is since its event.';
