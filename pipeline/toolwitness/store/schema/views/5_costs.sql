CREATE OR REPLACE VIEW prices AS
SELECT provider, model, source, toDate(rate.since, 'UTC') AS since, rate.starts AS starts, rate.ends AS ends,
    rate.above AS above, rate.input AS input, rate.cached AS cached, rate.written AS written,
    rate.written_for_an_hour AS written_for_an_hour, rate.output AS output
FROM stored_prices FINAL ARRAY JOIN rates AS rate
COMMENT 'US dollars for a million tokens of each model that was called. The provider * marks a price from the settings. A rate applies from the date since, between two seconds of the day in UTC, to calls with more input tokens than above.';

-- Each model call that got an answer has one response finding, which has its tokens and what they went to.
CREATE OR REPLACE VIEW priced_calls AS
WITH toUnixTimestamp(time) AS moment, moment % 86400 AS of_day,
    arrayLastOrNull(each -> each.since <= moment AND each.above < ifNull(tokens_in, 1)
        AND if(each.starts < each.ends, of_day >= each.starts AND of_day < each.ends,
            of_day >= each.starts OR of_day < each.ends),
        if(empty(own.rates), listed.rates, own.rates)) AS rate,
    written_briefly * rate.written + written_for_long * rate.written_for_an_hour AS for_writing,
    greatest(assumeNotNull(tokens_in) - ifNull(tokens_cached, 0) - tokens_written, 0) * rate.input
        + ifNull(tokens_cached, 0) * rate.cached + for_writing AS for_input,
    if(tokens_in IS NULL, NULL, (for_input + tokens_out * rate.output) / 1e6) AS listed_cost,
    ifNull(stated_cost / nullIf(listed_cost, 0), 1) AS scale,
    stated_cost / (tokens_in + ifNull(tokens_out, 0)) AS stated_rate
SELECT id, conversation, subject, time, judged_at, live, agent, f.provider AS provider, f.model AS model, verdict,
    reason, tokens_in, tokens_cached, tokens_out, release, environment, user, labels, spent_on,
    written_briefly + written_for_long AS tokens_written,
    coalesce(stated_cost, listed_cost) AS cost,
    multiIf(stated_cost IS NOT NULL, 'gateway', cost IS NULL, NULL, empty(own.rates), 'list', 'settings')
        AS priced_by,
    coalesce(if(tokens_in IS NULL, rate.input, for_input / tokens_in) * scale / 1e6, stated_rate) AS per_input_token,
    coalesce(for_writing / nullIf(tokens_written, 0) * scale / 1e6, stated_rate) AS per_written_token
FROM current_findings AS f
LEFT JOIN (SELECT provider, model, rates FROM stored_prices FINAL WHERE provider != '*') AS listed
    ON toString(f.provider) = listed.provider AND toString(f.model) = listed.model
LEFT JOIN (SELECT model, rates FROM stored_prices FINAL WHERE provider = '*') AS own ON lowerUTF8(toString(f.model)) = own.model
WHERE `check` = 'response'
COMMENT 'Internal. Each model call with its cost, and what a token of its input cost.';

CREATE OR REPLACE VIEW model_calls AS
SELECT id AS finding, conversation, subject, time, judged_at, live, agent, provider, model, verdict, reason,
    tokens_in AS input_tokens,
    tokens_cached AS cached_tokens,
    tokens_out AS output_tokens,
    release, environment, user, labels, tokens_written AS written_tokens, cost, priced_by
FROM priced_calls
COMMENT 'Each model call whose answer or error was recorded, once. input_tokens includes cached_tokens, which were read from the provider''s cache, and written_tokens, which were written to it. output_tokens includes reasoning. A count that was not reported is NULL. cost is in US dollars, and NULL if it is not known. priced_by is gateway, settings or list.';

CREATE OR REPLACE VIEW counted_spending AS
SELECT toStartOfHour(time) AS hour, spent.1 AS finding, cityHash64(finding) AS block_id, spent.2 AS tokens,
    toUInt64(1) AS model_calls, dollars AS cost, if(dollars IS NULL, tokens, 0) AS unpriced_tokens, time
FROM (
    SELECT time, arrayJoin(spent_on) AS spent, multiIf(
        spent.2 = tokens_in + tokens_out, cost,
        spent.2 = tokens_written, spent.2 * per_written_token,
        tokens_in IS NULL AND spent.2 = tokens_out, NULL,
        spent.2 * per_input_token) AS dollars
    FROM priced_calls WHERE notEmpty(spent_on))
COMMENT 'Internal. What each model call spent on each block.';

CREATE OR REPLACE VIEW spending AS
WITH (SELECT (groupArrayIf((hour, revision), revision != 0), groupArrayIf(hour, revision = 0)) FROM hours) AS plan
SELECT * FROM (
    SELECT * EXCEPT revision FROM stored_spending WHERE (hour, revision) IN (SELECT arrayJoin(plan.1))
    UNION ALL
    SELECT * EXCEPT time FROM counted_spending WHERE toStartOfHour(time) IN (SELECT arrayJoin(plan.2)))
COMMENT 'Internal. The same, from the totals of the hours that have them.';

CREATE OR REPLACE VIEW finding_costs AS
SELECT finding, sum(s.tokens) AS tokens, sum(s.model_calls) AS model_calls, sum(s.cost) AS cost,
    sum(s.unpriced_tokens) AS unpriced_tokens
FROM spending AS s
GROUP BY finding
COMMENT 'The tokens that were spent on each block, where that is known, and in how many model calls. No token counts for two blocks. cost is in US dollars, and leaves out unpriced_tokens.';

CREATE OR REPLACE VIEW problem_costs AS
SELECT problem, sumIfOrNull(c.tokens, c.tokens > 0) AS tokens,
    sumIfOrNull(c.tokens, c.tokens > 0 AND reason = 'repeated_call') AS loop_tokens,
    sumIfOrNull(c.tokens, c.tokens > 0 AND `check` IN ('arguments', 'response')) AS retry_tokens,
    sumIfOrNull(c.tokens, c.tokens > 0 AND `check` = 'size') AS oversize_tokens,
    sum(size) AS findings, countIf(c.tokens > 0) AS findings_with_cost,
    sumIfOrNull(c.tokens, c.tokens > 0 AND reason = 'cache_broken') AS cache_tokens,
    sum(c.cost) AS cost, sum(c.unpriced_tokens) AS unpriced_tokens
FROM (
    SELECT problem, `check`, reason, block_id, if(block_id = 0, findings, 1) AS size
    FROM totals LEFT ARRAY JOIN block_ids AS block_id WHERE verdict != 'passed') AS f
LEFT ANY JOIN (
    SELECT block_id, sum(s.tokens) AS tokens, sum(s.cost) AS cost, sum(s.unpriced_tokens) AS unpriced_tokens
    FROM spending AS s GROUP BY block_id) AS c USING block_id
GROUP BY problem
COMMENT 'The tokens that were spent on each problem, and NULL where none are known. loop_tokens, retry_tokens, oversize_tokens and cache_tokens add up to tokens, which covers findings_with_cost of its findings. cost is in US dollars, leaves out unpriced_tokens, and is NULL where no price is known.';
