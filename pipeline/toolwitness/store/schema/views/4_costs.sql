-- Each model call that got an answer has one response finding, which has its tokens and what they went to.

CREATE OR REPLACE VIEW model_calls AS
SELECT id AS finding, conversation, subject, time, judged_at, live, agent, provider, model, verdict, reason,
    tokens_in AS input_tokens,
    tokens_cached AS cached_tokens,
    tokens_out AS output_tokens,
    release, environment, user, labels
FROM current_findings
WHERE `check` = 'response'
COMMENT 'Each model call whose answer or error was recorded, once. input_tokens includes cached_tokens, which were read from the provider''s cache, and output_tokens includes reasoning. A count that was not reported is NULL.';

-- Few findings have costs, so taking the latest revision of just those is far cheaper than FINAL over all.
CREATE OR REPLACE VIEW finding_costs AS
SELECT spent.1 AS finding, sum(spent.2) AS tokens, count() AS model_calls
FROM (
    SELECT arrayJoin(argMax(if(withdrawn, [], spent_on), version)) AS spent
    FROM stored_findings
    WHERE id IN (SELECT id FROM stored_findings WHERE notEmpty(spent_on))
    GROUP BY id, toStartOfHour(time))
GROUP BY finding
COMMENT 'The tokens that were spent on each block, where that is known, and in how many model calls. No token counts for two blocks.';

CREATE OR REPLACE VIEW problem_costs AS
SELECT problem, sumIfOrNull(c.tokens, c.tokens > 0) AS tokens,
    sumIfOrNull(c.tokens, c.tokens > 0 AND reason = 'repeated_call') AS loop_tokens,
    sumIfOrNull(c.tokens, c.tokens > 0 AND `check` IN ('arguments', 'response')) AS retry_tokens,
    sumIfOrNull(c.tokens, c.tokens > 0 AND `check` = 'size') AS oversize_tokens,
    count() AS findings, countIf(c.tokens > 0) AS findings_with_cost,
    sumIfOrNull(c.tokens, c.tokens > 0 AND reason = 'cache_broken') AS cache_tokens
FROM (SELECT id, problem, `check`, reason FROM current_findings WHERE verdict != 'passed') AS f
LEFT JOIN finding_costs AS c ON f.id = c.finding
GROUP BY problem
COMMENT 'The tokens that were spent on each problem, and NULL where none are known. loop_tokens, retry_tokens, oversize_tokens and cache_tokens add up to tokens, which covers findings_with_cost of its findings.';
