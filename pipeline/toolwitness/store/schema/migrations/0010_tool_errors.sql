-- Each call has one pairing finding, whose evidence says how a reported result ended.

CREATE VIEW IF NOT EXISTS tool_calls AS
SELECT id AS finding, conversation, subject, time, judged_at, live, agent, tool, verdict, reason,
    -- Cheaper than parsing, and as exact: within a string of the evidence, a quote is escaped.
    multiIf(
        position(evidence, '"answer":"error"') > 0, 'error',
        position(evidence, '"answer":"ok"') > 0, 'ok',
        'unknown') AS outcome
FROM findings
WHERE `check` = 'pairing'
COMMENT 'Each tool call, and each result that has no call. outcome is ok or error where the tool''s own result was reported, and otherwise unknown.';

CREATE VIEW IF NOT EXISTS tool_errors AS
SELECT tool, count() AS calls, countIf(outcome = 'error') AS errors, countIf(outcome = 'ok') AS successes,
    countIf(outcome = 'unknown') AS unknown, errors / nullIf(errors + successes, 0) AS error_rate,
    maxIfOrNull(time, outcome = 'error') AS last_error
FROM tool_calls
GROUP BY tool
ORDER BY errors DESC, calls DESC, tool
COMMENT 'How often each tool fails, most errors first. error_rate is errors / (errors + successes), and NULL where every outcome is unknown.';
