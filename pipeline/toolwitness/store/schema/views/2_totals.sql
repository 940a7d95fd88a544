-- Hourly totals are used only while their hour's checksum is the one that they were added up from. Any other hour is
-- read from its findings, so a figure is never out of date.

CREATE OR REPLACE VIEW hours AS
SELECT hour, size, actual.checksum AS checksum, if(actual.checksum = kept.checksum, revision, 0) AS revision, first, last
FROM (
    SELECT hour, sum(findings) AS size, sum(part) AS checksum, minIf(earliest, findings > 0) AS first, max(latest) AS last
    FROM (
        SELECT hour, findings, of_findings + of_prices AS part, earliest, latest
        FROM (
            SELECT toStartOfHour(time) AS hour, model AS called, count() AS findings,
                toUnixTimestamp64Micro(min(time)) AS earliest, toUnixTimestamp64Micro(max(time)) AS latest,
                sum(cityHash64(id, version, withdrawn, time, judged_at, live, verdict, reason, problem, agent, tool, action,
                    ifNull(toUInt8(enforced), 2), resolved, release, environment, user, provider, model, evidence))
                    AS of_findings
            FROM stored_findings GROUP BY hour, called) AS f
        LEFT JOIN (
            SELECT lowerUTF8(model) AS priced, sum(cityHash64(provider, model, rates)) AS of_prices
            FROM stored_prices FINAL GROUP BY priced) AS p ON lowerUTF8(toString(called)) = priced
        UNION ALL
        SELECT parseDateTimeOrZero(seen_hour, '%Y-%m-%dT%H', 'UTC'), 0, of_reviews, 0, 0 FROM (
            SELECT substring(JSONExtractString(seen, 'time'), 1, 13) AS seen_hour,
                sum(cityHash64(finding, reviewer, time, decision)) AS of_reviews
            FROM stored_reviews GROUP BY seen_hour))
    GROUP BY hour HAVING size > 0) AS actual
LEFT JOIN (SELECT * FROM stored_hours FINAL) AS kept USING hour
COMMENT 'Internal. Each hour that has findings, with the checksum of those, their reviews and their prices. revision is that of its totals, or 0 if they are outdated or missing. first and last are times in microseconds.';

-- An occurrence is a time, and how late a fix must be to have come after it. Both clocks count: `time` keeps out old
-- events that were imported late, and `judged_at` findings that were already known, from an agent whose clock runs
-- ahead. A file without times takes the time of its import, which says nothing of when it happened.
CREATE OR REPLACE VIEW counted_findings AS
SELECT toStartOfHour(time) AS hour, toStartOfHour(judged_at) AS judged_hour, f.verdict AS verdict, problem, `check`,
    f.reason AS reason, agent, tool, cause, action, release, environment, toLowCardinality(f.call_outcome) AS call_outcome,
    toLowCardinality(if(outcome = '', 'unreviewed', outcome)) AS review, enforced, resolved, live, is_generic,
    toUInt64(1) AS findings, time, time AS last_time, judged_at, judged_at AS last_judged_at,
    [toMinute(judged_at)] AS judged_minutes,
    if(f.verdict != 'passed', [cityHash64(conversation)], []) AS conversations,
    if(f.verdict != 'passed' AND user != '', [cityHash64(user)], []) AS users,
    if(f.verdict = 'blocked', [cityHash64(id)], []) AS block_ids,
    if(f.verdict != 'passed' AND (live OR time NOT BETWEEN judged_at - INTERVAL 10 MINUTE AND judged_at),
        [(time, least(time, judged_at))], []) AS occurrences,
    id, conversation, user, labels
FROM current_findings AS f
LEFT ANY JOIN (
    -- As review_outcomes, but by hashes, which takes a third of the time.
    SELECT judgement, multiIf(max(says.1) AND max(says.2), 'disputed', max(says.1), 'correct', max(says.2), 'incorrect',
        'unsure') AS outcome
    FROM (
        SELECT cityHash64(finding, verdict, reason) AS judgement,
            (argMax(decision = 'correct', time), argMax(decision = 'incorrect', time)) AS says
        FROM stored_reviews GROUP BY judgement, cityHash64(reviewer))
    GROUP BY judgement) AS r ON cityHash64(f.id, f.verdict, f.reason) = r.judgement
COMMENT 'Internal. Each finding as a total of one.';

-- The hours are looked at once, in a scalar, so that each is read in exactly one of the two ways.
CREATE OR REPLACE VIEW totals AS
WITH (SELECT (groupArrayIf((hour, revision), revision != 0), groupArrayIf(hour, revision = 0)) FROM hours) AS plan
SELECT * FROM (
    SELECT * EXCEPT revision FROM stored_totals WHERE (hour, revision) IN (SELECT arrayJoin(plan.1))
    UNION ALL
    SELECT * EXCEPT (id, conversation, user, labels) FROM counted_findings
    WHERE toStartOfHour(time) IN (SELECT arrayJoin(plan.2)))
COMMENT 'Internal. The totals of all hours.';

CREATE OR REPLACE VIEW totals_between AS
WITH (
    SELECT (groupArrayIf((hour, revision), is_whole), groupArrayIf(hour, NOT is_whole)) FROM (
        SELECT hour, revision,
            revision != 0 AND first >= {since:Int64} AND last < {until:Int64} AND NOT {singly:Bool} AS is_whole
        FROM hours WHERE last >= {since:Int64} AND first <= {until:Int64})) AS plan
SELECT * FROM (
    SELECT * EXCEPT revision, '' AS id, '' AS conversation, '' AS user, CAST(map(), 'Map(String, String)') AS labels
    FROM stored_totals WHERE (hour, revision) IN (SELECT arrayJoin(plan.1))
    UNION ALL
    SELECT * FROM counted_findings WHERE toStartOfHour(time) IN (SELECT arrayJoin(plan.2)))
COMMENT 'Internal. The totals between two times in microseconds, for the dashboards. An hour that those cut, or any with singly, has a row for each finding, so a condition on time is exact.';

CREATE OR REPLACE VIEW hourly_findings AS
SELECT hour, `check`, verdict, reason, problem, agent, tool, release, environment, live, review,
    sum(t.findings) AS findings
FROM totals AS t
GROUP BY ALL
COMMENT 'How many findings each hour has of each kind. It always equals a count of the findings view, and is far quicker over a long time. review is unreviewed, or the outcome in review_outcomes.';
