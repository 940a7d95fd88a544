-- Views for analysts. They read findings and reviews, never originals.
-- A row-level view passes time through untouched, so that a filter on it reaches the sort key.

CREATE VIEW IF NOT EXISTS reductions AS
SELECT id AS finding, conversation, subject, time, judged_at, live, agent, tool, verdict, reason,
    JSONExtractString(evidence, 'reducer') AS reducer,
    toBool(JSONExtractBool(evidence, 'generic')) AS generic,
    if(`check` = 'size', 'marker', JSONExtractString(evidence, 'level')) AS level,
    if(`check` = 'size', toString(reason), JSONExtractString(evidence, 'stated_reason')) AS overflow_reason,
    JSONExtract(evidence, 'tokens_before', 'Nullable(Int64)') AS tokens_before,
    JSONExtract(evidence, 'tokens_after', 'Nullable(Int64)') AS tokens_after,
    JSONExtract(evidence, 'cap', 'Nullable(Int64)') AS cap
FROM findings
WHERE `check` = 'reduction' OR (`check` = 'size' AND verdict = 'blocked' AND JSONHas(evidence, 'marker'))
COMMENT 'Each reduced result. One that a framework cut and marked is generic, at level marker, with the verdict of its size finding. Unknown counts are NULL.';

CREATE VIEW IF NOT EXISTS overflows AS
SELECT id AS finding, conversation, subject, time, judged_at, live, agent, tool, verdict, reason,
    JSONExtract(evidence, if(JSONHas(evidence, 'marker'), 'tokens_before', 'tokens'), 'Nullable(Int64)') AS tokens,
    JSONExtract(evidence, 'round_tokens', 'Nullable(Int64)') AS round_tokens,
    JSONExtract(evidence, 'cap', 'Nullable(Int64)') AS cap,
    enforced, resolved
FROM findings
WHERE `check` = 'size' AND verdict = 'blocked'
COMMENT 'Each result that was over the cap, alone or with its round. enforced: true if it was reduced or refused, false if it went through, NULL if that is not known.';

CREATE VIEW IF NOT EXISTS review_backlog AS
SELECT id AS finding, conversation, subject, time, judged_at, live, agent, tool, verdict, reason, `check`,
    enforced, resolved, message, greatest(dateDiff('second', time, now64(6, 'UTC')), 0) AS age_seconds
FROM findings
WHERE verdict = 'blocked' AND (id, reason) NOT IN (
    SELECT r.finding, r.reason FROM stored_reviews AS r WHERE r.verdict = 'blocked')
COMMENT 'Each block that nobody has reviewed as it stands now: a stale review does not count. age_seconds is since its event.';

CREATE VIEW IF NOT EXISTS repair_actions AS
SELECT id AS finding, conversation, JSONExtractString(evidence, 'call') AS subject, time, judged_at, live, agent, tool,
    verdict, reason,
    JSONExtractString(evidence, 'adapter') AS adapter,
    JSONExtractString(evidence, 'action') AS action,
    multiIf(
        action NOT IN ('rewrite_arguments', 'strip_blocks'), '',
        reason = 'original_preserved', 'preserved',
        reason IN ('original_discarded', 'content_removed'), 'discarded',
        reason = 'arguments_invented', 'invented',
        'not_recorded') AS original
FROM findings
WHERE `check` = 'repair'
COMMENT 'Each repair that an agent reported. original says what became of the broken arguments or message: preserved, discarded, invented or not_recorded. It is empty for add_result and drop_messages, which rewrite nothing.';

CREATE VIEW IF NOT EXISTS broken_calls AS
WITH
    calls AS (
        SELECT conversation,
            if(JSONHas(evidence, 'thread'), JSONExtractString(evidence, 'thread'), toString(f.agent)) AS thread,
            if(`check` = 'repair', JSONExtractString(evidence, 'call'), subject) AS label,
            anyIf((id, time, judged_at, live, toString(f.agent), toString(f.tool), toString(verdict), toString(reason)),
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
        'unknown') AS outcome
FROM rounds
ARRAY JOIN faulty AS call
COMMENT 'Each call with broken arguments. handling: marked (answered with an error), guessed (run all the same) or neither. outcome: ok, error or unknown, of the guessed call itself or, once marked, of the next call to that tool in its thread, else no_next_call.';

CREATE VIEW IF NOT EXISTS reducer_candidates AS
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

CREATE VIEW IF NOT EXISTS overflow_by_reason AS
SELECT reason, count() AS overflows, countIf(enforced = true) AS stopped, countIf(enforced = false) AS went_through,
    countIf(enforced IS NULL) AS unknown, countIf(NOT resolved) AS unresolved,
    uniqExact(conversation) AS conversations, max(tokens) AS max_tokens
FROM overflows
GROUP BY reason
ORDER BY overflows DESC, reason
COMMENT 'Overflows by reason. stopped, went_through and unknown add up to overflows.';

CREATE VIEW IF NOT EXISTS block_precision AS
WITH correct + incorrect AS decided, 1.96 AS z, z * z / nullIf(decided, 0) AS pull,
    (share + pull / 2) / (1 + pull) AS centre,
    z * sqrt((share * (1 - share) + pull / 4) / nullIf(decided, 0)) / (1 + pull) AS reach
SELECT `check`, f.reason AS reason, count() AS blocks, countIf(outcome != '') AS reviewed,
    countIf(outcome = 'correct') AS correct, countIf(outcome = 'incorrect') AS incorrect,
    countIf(outcome = 'unsure') AS unsure, countIf(outcome = 'disputed') AS disputed,
    correct / nullIf(decided, 0) AS share,
    if(centre - reach < 0, 0, centre - reach) AS share_low, if(centre + reach > 1, 1, centre + reach) AS share_high
FROM findings AS f
LEFT JOIN review_outcomes AS r ON f.id = r.finding AND f.verdict = r.verdict AND f.reason = r.reason
WHERE f.verdict = 'blocked'
GROUP BY `check`, f.reason
ORDER BY blocks DESC, `check`, reason
COMMENT 'How often blocks were right, by check and reason. share is correct / (correct + incorrect), with its 95% Wilson interval, and NULL until one is decided.';

CREATE VIEW IF NOT EXISTS adapter_preservation AS
SELECT adapter, action, count() AS repairs, countIf(original = 'preserved') AS preserved,
    countIf(original = 'discarded') AS discarded, countIf(original = 'invented') AS invented,
    countIf(original = 'not_recorded') AS not_recorded,
    preserved / nullIf(preserved + discarded + invented, 0) AS preserved_share
FROM repair_actions
WHERE original != ''
GROUP BY adapter, action
ORDER BY repairs DESC, adapter, action
COMMENT 'How often each adapter keeps the broken original that it rewrites. preserved_share leaves out not_recorded.';

CREATE VIEW IF NOT EXISTS failure_marking AS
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
