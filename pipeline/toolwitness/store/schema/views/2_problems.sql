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

-- Both clocks must be past the fix: `time` keeps out old events that were imported late, and `judged_at` keeps out
-- findings that were already known, from an agent whose clock runs ahead. A file without times takes the time of its
-- import, which says nothing of when it happened, so a finding that is not live must be older than its import.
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
        SELECT toString(f.problem) AS problem, fixed_at, toString(release) AS release, count() AS total,
            countIf((time > fixed_at AND judged_at > fixed_at
                AND (live OR time NOT BETWEEN judged_at - INTERVAL 10 MINUTE AND judged_at)) AS is_later) AS later,
            minIf(time, is_later) AS first_after, maxIf(time, is_later) AS last_after
        FROM current_findings AS f JOIN fixes ON f.problem = fixes.problem
        WHERE f.problem IN (SELECT problem FROM fixes)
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
            kind.1, char(0), kind.2, char(0), kind.3, char(0), kind.4, char(0), kind.5)), 1, 8))) = problem, last)) AS own,
        sum(size) AS findings, uniqExactMerge(in_conversations) AS conversations, uniqExactIfMerge(of_users) AS users,
        min(first) AS first_seen, argMin(release, (first, release)) AS first_release,
        max(last) AS last_seen, argMax(release, (last, release)) AS last_release,
        sumMap(map(day, size)) AS trend, sum(judged_correct) AS correct, sum(judged_incorrect) AS incorrect,
        sum(blocked) AS blocks, sum(were_stopped) AS stopped, sum(were_not) AS went_through
    FROM
    (
        SELECT problem, toString(f.release) AS release, toDate(time) AS day,
            CAST((`check`, reason, agent, tool, cause, verdict, action),
                'Tuple(String, String, String, String, String, String, String)') AS kind,
            countIf(verdict = 'blocked') AS blocked, countIf(verdict = 'blocked' AND ifNull(enforced, false)) AS were_stopped,
            countIf(verdict = 'blocked' AND NOT ifNull(enforced, true)) AS were_not,
            count() AS size, min(time) AS first, max(time) AS last,
            uniqExactState(conversation) AS in_conversations, uniqExactIfState(user, user != '') AS of_users,
            countIf((id, verdict, reason) IN (
                SELECT finding, verdict, reason FROM review_outcomes WHERE outcome = 'correct')) AS judged_correct,
            countIf((id, verdict, reason) IN (
                SELECT finding, verdict, reason FROM review_outcomes WHERE outcome = 'incorrect')) AS judged_incorrect
        FROM current_findings AS f
        WHERE verdict != 'passed'
        GROUP BY problem, f.release, day, `check`, reason, agent, tool, cause, verdict, action
    )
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
SELECT `check`, f.reason AS reason, count() AS blocks, countIf(outcome != '') AS reviewed,
    countIf(outcome = 'correct') AS correct, countIf(outcome = 'incorrect') AS incorrect,
    countIf(outcome = 'unsure') AS unsure, countIf(outcome = 'disputed') AS disputed,
    correct / nullIf(decided, 0) AS share,
    if(centre - reach < 0, 0, centre - reach) AS share_low, if(centre + reach > 1, 1, centre + reach) AS share_high
FROM current_findings AS f
LEFT JOIN review_outcomes AS r ON f.id = r.finding AND f.verdict = r.verdict AND f.reason = r.reason
WHERE f.verdict = 'blocked'
GROUP BY `check`, f.reason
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
