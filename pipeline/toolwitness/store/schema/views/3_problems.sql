-- Findings grouped into problems, and what waits for a person.

CREATE OR REPLACE VIEW problem_statuses AS
SELECT problem, time, changed_by, status, note, until,
    toBool(row_number() OVER (PARTITION BY problem ORDER BY time DESC, changed_by DESC, status DESC) = 1) AS latest
FROM stored_problem_statuses FINAL
COMMENT 'Every status that a person gave a problem: open, acknowledged, fixed or muted. until is when a mute ends, or NULL. latest marks the last one of each problem.';

CREATE OR REPLACE VIEW muted_problems AS
SELECT problem, time AS muted_at, until
FROM problem_statuses
WHERE latest AND status = 'muted' AND (until IS NULL OR until > now64(6, 'UTC'))
COMMENT 'Each problem that is muted now. It reads no findings.';

CREATE OR REPLACE VIEW regressions AS
WITH fixes AS (
    SELECT problem, time AS fixed_at, release_hashes FROM stored_problem_statuses
    WHERE (problem, time) IN (SELECT problem, time FROM problem_statuses WHERE latest AND status = 'fixed')
        AND status = 'fixed'
    LIMIT 1 BY problem)
SELECT problem, fixed_at, min(first_after) AS regressed_at, max(last_after) AS last_seen, sum(later) AS findings,
    arraySort(groupArrayIf(release, release != '')) AS releases
FROM
(
    SELECT *, if(match(release, '^v?[0-9]{1,9}([.][0-9]{1,9})+$'), arrayMap(toUInt32OrZero, extractAll(release, '[0-9]+')), [])
            AS numbers,
        maxIf(numbers, later < total) OVER (PARTITION BY problem) AS highest_before
    FROM
    (
        WITH arrayFilter(each -> each.2 > fixed_at, occurrences).1 AS after
        SELECT toString(f.problem) AS problem, fixed_at, toString(release) AS release, sum(f.findings) AS total,
            sum(length(after)) AS later, minArray(after) AS first_after, maxArray(after) AS last_after
        FROM totals AS f JOIN fixes ON f.problem = fixes.problem
        WHERE verdict != 'passed' AND f.problem IN (SELECT problem FROM fixes)
        GROUP BY problem, fixed_at, release
    )
)
WHERE later > 0 AND (release = '' OR (later = total AND (empty(numbers) OR numbers > highest_before)
    AND (problem, sipHash64(release)) NOT IN (SELECT problem, arrayJoin(release_hashes) FROM fixes)))
GROUP BY problem, fixed_at
COMMENT 'Each fixed problem that has happened again since, in a release newer than those that had it, or with none known. findings, releases and the times are of those occurrences.';

-- The hash must equal `problem_id` in findings/finding.py. It tells a first cause from the blocks that it caused.
CREATE OR REPLACE VIEW problems AS
SELECT p.id AS id,
    multiIf(
        p.id IN (SELECT problem FROM regressions), 'regressed',
        s.status = '' OR (s.status = 'muted' AND p.id NOT IN (SELECT problem FROM muted_problems)), 'open',
        toString(s.status)) AS status,
    own.1 AS `check`, own.2 AS reason, own.3 AS agent, own.4 AS tool, own.5 AS cause, own.6 AS verdict,
    findings, conversations, users, first_seen, first_release, last_seen, last_release, trend,
    correct, incorrect, correct / nullIf(correct + incorrect, 0) AS share_correct, own.7 AS action,
    blocks, stopped, went_through
FROM
(
    SELECT toString(problem) AS id,
        argMax(kind, (lower(hex(substring(SHA256(concat(
            kind.1, char(0), kind.2, char(0), kind.3, char(0), kind.4, char(0), kind.5)), 1, 8))) = problem, last_time)) AS own,
        sum(size) AS findings, uniqExactArray(f.conversations) AS conversations, uniqExactArray(f.users) AS users,
        min(time) AS first_seen, argMin(toString(release), (time, release)) AS first_release,
        max(last_time) AS last_seen, argMax(toString(release), (last_time, release)) AS last_release,
        sumMap(map(toDate(hour), size)) AS trend, sumIf(size, review = 'correct') AS correct,
        sumIf(size, review = 'incorrect') AS incorrect, sumIf(size, f.verdict = 'blocked') AS blocks,
        sumIf(size, f.verdict = 'blocked' AND ifNull(enforced, false)) AS stopped,
        sumIf(size, f.verdict = 'blocked' AND NOT ifNull(enforced, true)) AS went_through
    FROM
    (
        SELECT *, findings AS size, CAST((`check`, reason, agent, tool, cause, verdict, action),
            'Tuple(String, String, String, String, String, String, String)') AS kind
        FROM totals WHERE verdict != 'passed'
    ) AS f
    GROUP BY problem
) AS p
LEFT JOIN (SELECT problem, status FROM problem_statuses WHERE latest) AS s ON p.id = s.problem
COMMENT 'The findings that did not pass, grouped by check, reason, agent, tool and cause. A block that another block caused counts under its first cause. status is open, acknowledged, fixed, regressed or muted. trend is the number of findings by day. Of its blocks, stopped were stopped by the agent or refused by the provider, and went_through were not.';

CREATE OR REPLACE VIEW review_backlog AS
SELECT id AS finding, conversation, subject, time, judged_at, live, agent, tool, verdict, reason, `check`,
    enforced, resolved, message, greatest(dateDiff('second', time, now64(6, 'UTC')), 0) AS age_seconds,
    release, environment, user, labels, problem
FROM current_findings
WHERE verdict = 'blocked' AND problem NOT IN (SELECT problem FROM muted_problems) AND (id, reason) NOT IN (
    SELECT r.finding, r.reason FROM stored_reviews AS r WHERE r.verdict = 'blocked')
COMMENT 'Each block that nobody has reviewed as it stands now, unless its problem is muted. A stale review does not count. age_seconds is since its event.';

CREATE OR REPLACE VIEW block_precision AS
WITH correct + incorrect AS decided, 1.96 AS z, z * z / nullIf(decided, 0) AS pull,
    (share + pull / 2) / (1 + pull) AS centre,
    z * sqrt((share * (1 - share) + pull / 4) / nullIf(decided, 0)) / (1 + pull) AS reach
SELECT `check`, reason, sum(findings) AS blocks, sumIf(findings, review != 'unreviewed') AS reviewed,
    sumIf(findings, review = 'correct') AS correct, sumIf(findings, review = 'incorrect') AS incorrect,
    sumIf(findings, review = 'unsure') AS unsure, sumIf(findings, review = 'disputed') AS disputed,
    correct / nullIf(decided, 0) AS share,
    if(centre - reach < 0, 0, centre - reach) AS share_low, if(centre + reach > 1, 1, centre + reach) AS share_high
FROM totals
WHERE verdict = 'blocked'
GROUP BY `check`, reason
ORDER BY blocks DESC, `check`, reason
COMMENT 'How often blocks were right, by check and reason. share is correct / (correct + incorrect), with its 95% Wilson interval, and NULL until one is decided.';

-- A block stands in the way if the latest history still shows it, or an error names it, and no provider is known to
-- have accepted it. Broken arguments and oversize results often go through, so those count only once refused.
CREATE OR REPLACE VIEW stuck_conversations AS
SELECT conversation, earliest.3 AS agent, earliest.1 AS since, earliest.2 AS finding, earliest.4 AS `check`,
    earliest.5 AS reason, earliest.6 AS message, earliest.7 AS action, blocks AS findings,
    dimensions.1 AS release, dimensions.2 AS environment, dimensions.3 AS user, dimensions.4 AS labels,
    dimensions.5 AS problem
FROM
(
    SELECT conversation,
        min((time, id, toString(agent), toString(`check`), toString(reason), message, toString(action))) AS earliest,
        argMin((toString(f.release), toString(f.environment), f.user, f.labels, toString(f.problem)), (time, id))
            AS dimensions,
        arrayMap(block -> block.2, arraySort(groupArray((time, id)))) AS blocks
    FROM current_findings AS f
    WHERE verdict = 'blocked' AND NOT resolved AND ifNull(enforced, true) AND (
        (`check` IN ('pairing', 'history') AND is_in_history)
        OR (`check` = 'arguments' AND reason = 'invalid_arguments' AND ifNull(enforced, false))
        OR (`check` = 'size' AND ifNull(enforced, false) AND id IN (
            SELECT assumeNotNull(caused_by) FROM current_findings WHERE `check` = 'response' AND reason = 'context_overflow'
                AND caused_by IS NOT NULL)))
    GROUP BY conversation
)
COMMENT 'Each conversation whose latest history will still be refused. findings lists the blocks in the way, oldest first, and the other columns describe the oldest.';
