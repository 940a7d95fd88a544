-- Each view that lists findings gains their dimensions and their problem, after the columns that it had.

CREATE OR REPLACE VIEW reductions AS
SELECT id AS finding, conversation, subject, time, judged_at, live, agent, tool, verdict, reason,
    JSONExtractString(evidence, 'reducer') AS reducer,
    toBool(JSONExtractBool(evidence, 'generic')) AS generic,
    if(`check` = 'size', 'marker', JSONExtractString(evidence, 'level')) AS level,
    if(`check` = 'size', toString(reason), JSONExtractString(evidence, 'stated_reason')) AS overflow_reason,
    JSONExtract(evidence, 'tokens_before', 'Nullable(Int64)') AS tokens_before,
    JSONExtract(evidence, 'tokens_after', 'Nullable(Int64)') AS tokens_after,
    JSONExtract(evidence, 'cap', 'Nullable(Int64)') AS cap,
    release, environment, user, labels, problem
FROM findings
WHERE `check` = 'reduction' OR (`check` = 'size' AND verdict = 'blocked' AND JSONHas(evidence, 'marker'))
COMMENT 'Each reduced result. One that a framework cut and marked is generic, at level marker, with the verdict of its size finding. Unknown counts are NULL.';

CREATE OR REPLACE VIEW overflows AS
SELECT id AS finding, conversation, subject, time, judged_at, live, agent, tool, verdict, reason,
    JSONExtract(evidence, if(JSONHas(evidence, 'marker'), 'tokens_before', 'tokens'), 'Nullable(Int64)') AS tokens,
    JSONExtract(evidence, 'round_tokens', 'Nullable(Int64)') AS round_tokens,
    JSONExtract(evidence, 'cap', 'Nullable(Int64)') AS cap,
    enforced, resolved,
    release, environment, user, labels, problem
FROM findings
WHERE `check` = 'size' AND verdict = 'blocked'
COMMENT 'Each result that was over the cap, alone or with its round. enforced: true if it was reduced or refused, false if it went through, NULL if that is not known.';

CREATE OR REPLACE VIEW repair_actions AS
SELECT id AS finding, conversation, JSONExtractString(evidence, 'call') AS subject, time, judged_at, live, agent, tool,
    verdict, reason,
    JSONExtractString(evidence, 'adapter') AS adapter,
    JSONExtractString(evidence, 'action') AS action,
    multiIf(
        action NOT IN ('rewrite_arguments', 'strip_blocks'), '',
        reason = 'original_preserved', 'preserved',
        reason IN ('original_discarded', 'content_removed'), 'discarded',
        reason = 'arguments_invented', 'invented',
        'not_recorded') AS original,
    release, environment, user, labels, problem
FROM findings
WHERE `check` = 'repair'
COMMENT 'Each repair that an agent reported. original says what became of the broken arguments or message: preserved, discarded, invented or not_recorded. It is empty for add_result and drop_messages, which rewrite nothing.';

CREATE OR REPLACE VIEW tool_calls AS
SELECT id AS finding, conversation, subject, time, judged_at, live, agent, tool, verdict, reason,
    -- Cheaper than parsing, and as exact: within a string of the evidence, a quote is escaped.
    multiIf(
        position(evidence, '"answer":"error"') > 0, 'error',
        position(evidence, '"answer":"ok"') > 0, 'ok',
        'unknown') AS outcome,
    release, environment, user, labels, problem
FROM findings
WHERE `check` = 'pairing'
COMMENT 'Each tool call, and each result that has no call. outcome is ok or error where the tool''s own result was reported, and otherwise unknown.';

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
    FROM findings AS f
    WHERE verdict = 'blocked' AND NOT resolved AND ifNull(enforced, true) AND (
        (`check` IN ('pairing', 'history')
            AND (JSONHas(evidence, 'path') OR JSONHas(evidence, 'call_path') OR JSONHas(evidence, 'result_path')
                OR JSONHas(evidence, 'named_by_error')))
        OR (`check` = 'arguments' AND reason = 'invalid_arguments' AND ifNull(enforced, false))
        OR (`check` = 'size' AND ifNull(enforced, false) AND id IN (
            SELECT assumeNotNull(caused_by) FROM findings WHERE `check` = 'response' AND reason = 'context_overflow'
                AND caused_by IS NOT NULL)))
    GROUP BY conversation
)
COMMENT 'Each conversation whose latest history will still be refused. findings lists the blocks in the way, oldest first, and the other columns describe the oldest.';

CREATE OR REPLACE VIEW broken_calls AS
WITH
    calls AS (
        SELECT conversation,
            if(JSONHas(evidence, 'thread'), JSONExtractString(evidence, 'thread'), toString(f.agent)) AS thread,
            if(`check` = 'repair', JSONExtractString(evidence, 'call'), subject) AS label,
            anyIf((id, time, judged_at, live, toString(f.agent), toString(f.tool), toString(verdict), toString(reason),
                toString(f.release), toString(f.environment), f.user, f.labels, toString(f.problem)),
                `check` = 'arguments') AS shown,
            anyIf((time, JSONExtractInt(evidence, 'seq'), toUInt64OrZero(events[1]), events[1]),
                `check` = 'arguments') AS place,
            anyIf(JSONExtractString(evidence, 'round'), `check` = 'arguments') AS round_name,
            anyIf(JSONExtractString(evidence, 'answer'), `check` = 'pairing') AS answer,
            countIf(reason = 'arguments_invented') > 0 AS invented,
            countIf(`check` = 'repair' AND reason IN ('fabricated_result', 'original_not_recorded')
                AND JSONExtractString(evidence, 'action') = 'add_result') > 0 AS added_without_error,
            invented OR shown.7 = 'blocked' AS broken
        FROM findings AS f
        WHERE `check` IN ('arguments', 'pairing', 'repair') AND conversation IN (
            -- Superseded revisions only widen this list, so it needs no FINAL.
            SELECT conversation FROM stored_findings WHERE verdict = 'blocked' AND `check` IN ('arguments', 'repair'))
        GROUP BY conversation, thread, label
        HAVING shown.1 != ''
    ),
    rounds AS (
        -- Calls of one round were made before any was answered, so the next call is the first of the next round.
        SELECT conversation,
            groupArrayIf((shown, label, answer, invented, added_without_error), broken) AS faulty,
            min(place) AS start,
            -- One stored history can show many rounds at once, in an order that findings do not keep.
            any(round_name) = '' AND count() > 1 AS unordered,
            argMin(multiIf(broken OR answer = 'error', 'error', answer = 'ok', 'ok', 'unknown'), (place, label)) AS first,
            leadInFrame(first, 1, 'no_next_call') OVER (PARTITION BY conversation, thread, shown.6 AS called_tool
                ORDER BY start ROWS BETWEEN CURRENT ROW AND 1 FOLLOWING) AS next
        FROM calls
        GROUP BY conversation, thread, called_tool, (round_name, if(round_name = '', place.4, ''))
    )
SELECT call.1.1 AS finding, conversation, call.2 AS subject, call.1.2 AS time, call.1.3 AS judged_at, call.1.4 AS live,
    call.1.5 AS agent, call.1.6 AS tool, call.1.7 AS verdict, call.1.8 AS reason,
    multiIf(
        call.4 OR call.3 = 'ok', 'guessed',
        call.3 = 'error' OR (call.3 = 'added' AND NOT call.5), 'marked',
        'neither') AS handling,
    multiIf(
        handling = 'marked' AND NOT unordered, next,
        handling = 'guessed' AND call.3 IN ('ok', 'error'), call.3,
        'unknown') AS outcome,
    call.1.9 AS release, call.1.10 AS environment, call.1.11 AS user, call.1.12 AS labels, call.1.13 AS problem
FROM rounds
ARRAY JOIN faulty AS call
COMMENT 'Each call with broken arguments. handling: marked (answered with an error), guessed (run all the same) or neither. outcome: ok, error or unknown, of the guessed call itself or, once marked, of the next call to that tool in its thread, else no_next_call.';
