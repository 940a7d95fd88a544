-- Tools' calls, results and repairs. A view of single findings passes `time` through, so that a filter reaches the sort key.

-- Each call has one pairing finding, which says how a reported result ended.
CREATE OR REPLACE VIEW tool_calls AS
SELECT id AS finding, conversation, subject, time, judged_at, live, agent, tool, verdict, reason,
    call_outcome AS outcome,
    release, environment, user, labels, problem
FROM current_findings
WHERE `check` = 'pairing'
COMMENT 'Each tool call, and each result that has no call. outcome is ok or error where the tool''s own result was reported, and otherwise unknown.';

CREATE OR REPLACE VIEW tool_errors AS
SELECT tool, count() AS calls, countIf(outcome = 'error') AS errors, countIf(outcome = 'ok') AS successes,
    countIf(outcome = 'unknown') AS unknown, errors / nullIf(errors + successes, 0) AS error_rate,
    maxIfOrNull(time, outcome = 'error') AS last_error
FROM tool_calls
GROUP BY tool
ORDER BY errors DESC, calls DESC, tool
COMMENT 'How often each tool fails, most errors first. error_rate is errors / (errors + successes), and NULL where every outcome is unknown.';

CREATE OR REPLACE VIEW reductions AS
SELECT id AS finding, conversation, subject, time, judged_at, live, agent, tool, verdict, reason,
    reducer_name AS reducer,
    is_generic AS generic,
    if(`check` = 'size', 'marker', reducer_level) AS level,
    if(`check` = 'size', toString(reason), stated_reason) AS overflow_reason,
    tokens_unreduced AS tokens_before,
    tokens_reduced AS tokens_after,
    tokens_cap AS cap,
    release, environment, user, labels, problem
FROM current_findings
WHERE `check` = 'reduction' OR (`check` = 'size' AND verdict = 'blocked' AND is_marked)
COMMENT 'Each reduced result. One that a framework cut and marked is generic, at level marker, with the verdict of its size finding. Unknown counts are NULL.';

CREATE OR REPLACE VIEW reducer_candidates AS
SELECT tool, count() AS reductions, countIf(generic) AS generic_reductions,
    generic_reductions / reductions AS generic_share,
    uniqExactIf(conversation, generic) AS conversations,
    sumIf(greatest(tokens_before - tokens_after, 0), generic AND tokens_before - tokens_after IS NOT NULL) AS tokens_cut,
    arraySort(groupUniqArrayIf(toString(agent), generic)) AS agents, maxIf(time, generic) AS last_seen
FROM reductions
GROUP BY tool
HAVING generic_reductions > 0
ORDER BY generic_reductions DESC, tokens_cut DESC, tool
COMMENT 'The tools that most need a reducer of their own, neediest first. The columns after generic_share describe generic reductions only, and tokens_cut only those with both counts.';

CREATE OR REPLACE VIEW overflows AS
SELECT id AS finding, conversation, subject, time, judged_at, live, agent, tool, verdict, reason,
    if(is_marked, tokens_unreduced, result_tokens) AS tokens,
    tokens_of_round AS round_tokens,
    tokens_cap AS cap,
    enforced, resolved,
    release, environment, user, labels, problem
FROM current_findings
WHERE `check` = 'size' AND verdict = 'blocked'
COMMENT 'Each result that was over the cap, alone or with its round. enforced: true if it was reduced or refused, false if it went through, NULL if that is not known.';

CREATE OR REPLACE VIEW overflow_by_reason AS
SELECT reason, count() AS overflows, countIf(enforced = true) AS stopped, countIf(enforced = false) AS went_through,
    countIf(enforced IS NULL) AS unknown, countIf(NOT resolved) AS unresolved,
    uniqExact(conversation) AS conversations, max(tokens) AS max_tokens
FROM overflows
GROUP BY reason
ORDER BY overflows DESC, reason
COMMENT 'Overflows by reason. stopped, went_through and unknown add up to overflows.';

CREATE OR REPLACE VIEW repair_actions AS
SELECT id AS finding, conversation, repaired_call AS subject, time, judged_at, live, agent, tool,
    verdict, reason,
    repair_adapter AS adapter,
    repair_action AS action,
    multiIf(
        action NOT IN ('rewrite_arguments', 'strip_blocks'), '',
        reason = 'original_preserved', 'preserved',
        reason IN ('original_discarded', 'content_removed'), 'discarded',
        reason = 'arguments_invented', 'invented',
        'not_recorded') AS original,
    release, environment, user, labels, problem
FROM current_findings
WHERE `check` = 'repair'
COMMENT 'Each repair that an agent reported. original says what became of the broken arguments or message: preserved, discarded, invented or not_recorded. It is empty for add_result and drop_messages, which rewrite nothing.';

CREATE OR REPLACE VIEW adapter_preservation AS
SELECT adapter, action, count() AS repairs, countIf(original = 'preserved') AS preserved,
    countIf(original = 'discarded') AS discarded, countIf(original = 'invented') AS invented,
    countIf(original = 'not_recorded') AS not_recorded,
    preserved / nullIf(preserved + discarded + invented, 0) AS preserved_share
FROM repair_actions
WHERE original != ''
GROUP BY adapter, action
ORDER BY repairs DESC, adapter, action
COMMENT 'How often each adapter keeps the broken original that it rewrites. preserved_share leaves out not_recorded.';

CREATE OR REPLACE VIEW broken_calls AS
WITH
    calls AS (
        SELECT conversation,
            ifNull(thread_name, toString(f.agent)) AS thread,
            if(`check` = 'repair', repaired_call, subject) AS label,
            anyIf((id, time, judged_at, live, toString(f.agent), toString(f.tool), toString(verdict), toString(reason),
                toString(f.release), toString(f.environment), f.user, f.labels, toString(f.problem)),
                `check` = 'arguments') AS shown,
            anyIf((time, call_seq, toUInt64OrZero(events[1]), events[1]),
                `check` = 'arguments') AS place,
            anyIf(f.round_name, `check` = 'arguments') AS its_round,
            anyIf(toString(call_answer), `check` = 'pairing') AS answer,
            countIf(reason = 'arguments_invented') > 0 AS invented,
            countIf(`check` = 'repair' AND reason IN ('fabricated_result', 'original_not_recorded')
                AND repair_action = 'add_result') > 0 AS added_without_error,
            invented OR shown.7 = 'blocked' AS broken
        FROM current_findings AS f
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
            any(its_round) = '' AND count() > 1 AS unordered,
            argMin(multiIf(broken OR answer = 'error', 'error', answer = 'ok', 'ok', 'unknown'), (place, label)) AS first,
            leadInFrame(first, 1, 'no_next_call') OVER (PARTITION BY conversation, thread, shown.6 AS called_tool
                ORDER BY start ROWS BETWEEN CURRENT ROW AND 1 FOLLOWING) AS next
        FROM calls
        GROUP BY conversation, thread, called_tool, (its_round, if(its_round = '', place.4, ''))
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

CREATE OR REPLACE VIEW failure_marking AS
SELECT agent, tool, countIf(handling = 'marked') AS marked,
    countIf(handling = 'marked' AND outcome = 'ok') AS next_ok,
    countIf(handling = 'marked' AND outcome = 'error') AS next_error,
    countIf(handling = 'marked' AND outcome = 'unknown') AS next_unknown,
    countIf(outcome = 'no_next_call') AS no_next_call,
    next_error / nullIf(next_ok + next_error, 0) AS next_error_share,
    countIf(handling = 'guessed') AS guessed,
    countIf(handling = 'guessed' AND outcome = 'ok') AS guessed_ok,
    countIf(handling = 'guessed' AND outcome = 'error') AS guessed_error,
    countIf(handling = 'guessed' AND outcome = 'unknown') AS guessed_unknown,
    guessed_error / nullIf(guessed_ok + guessed_error, 0) AS guessed_error_share,
    countIf(handling = 'neither') AS neither
FROM broken_calls
GROUP BY agent, tool
ORDER BY marked + guessed DESC, agent, tool
COMMENT 'Whether marking failures works: how often the next call to the tool fails after a broken call was answered with an error, beside how often guessed arguments ended in one. The shares leave out unknown outcomes.';
