-- What was kept, as it arrived or was decided.

-- The pieces come from a correlated subquery, which ClickHouse drops from any query that does not read `original`.
-- Each key is a row there, since a lambda over the keys would copy all of the conversation's pieces for each.
CREATE OR REPLACE VIEW events AS
SELECT id, conversation, type, time, received_at, agent, form, source, lower(hex(e.digest)) AS digest,
    concat(e.original, ifNull((
        SELECT arrayStringConcat(groupArrayInsertAt(text, toUInt32(place)))
        FROM (
            SELECT conversation, id, digest, key, place
            FROM stored_events FINAL ARRAY JOIN pieces AS key, arrayEnumerate(pieces) AS place) AS k
        LEFT ANY JOIN stored_pieces AS p USING (conversation, key)
        WHERE k.conversation = e.conversation AND k.id = e.id AND k.digest = e.digest), '')) AS original, masked
FROM current_events AS e
COMMENT 'Every original once, as it arrived. A span is kept as OTLP JSON, that of an agent or a step as an outline, and in a masked original tokens stand for values. digest is the SHA-256 of what is kept.';

-- The text of a short tool call or result is read from its original, so that it is not stored twice.
CREATE OR REPLACE VIEW messages AS
SELECT conversation, thread, role, kind,
    if(call_id = '', named, ifNull(anyLast(nullIf(named, '')) OVER (
        PARTITION BY conversation, thread, call_id ORDER BY first, kind ROWS UNBOUNDED PRECEDING), '')) AS tool,
    call_id, first AS time, text
FROM (
    SELECT conversation, thread, role, kind, call_id, text, max(tool) AS named, min(time) AS first
    FROM (
        SELECT conversation, toString(thread) AS thread, toString(role) AS role, toString(kind) AS kind,
            toString(tool) AS tool, call_id, time, text
        FROM current_messages
        UNION ALL
        WITH JSONExtract(original,
            'Tuple(thread String, tool String, call_id String, arguments String, content String)') AS fields,
            type = 'tool.call' AS is_call
        SELECT conversation, if(fields.thread = '', toString(agent), fields.thread),
            if(is_call, 'assistant', 'tool'), if(is_call, 'call', 'result'), if(is_call, fields.tool, ''),
            fields.call_id, time,
            multiIf(NOT is_call, fields.content, trimBoth(fields.arguments) = '', '{}',
                isValidJSON(fields.arguments), JSONExtractRaw(fields.arguments), fields.arguments)
        FROM stored_events WHERE text_in = 'original')
    GROUP BY conversation, thread, role, kind, call_id, text)
COMMENT 'Each distinct message of a conversation once, however many requests repeat it. kind is text, thinking, call or result, and a message that holds several has a row for each. time is that of the first event to show it.';

CREATE OR REPLACE VIEW repairs AS
SELECT conversation, event, digest, time, dialect, edits, patch, unmended, warnings
FROM stored_repairs FINAL
WHERE NOT moved
COMMENT 'One row for each event whose history holds a block. digest names its original, which is untouched. patch is a JSON Patch to its request or messages; edits and unmended are JSON lists of what that mends and leaves.';

CREATE OR REPLACE VIEW policies AS
SELECT id, settings
FROM stored_policies FINAL
COMMENT 'The settings, as JSON, that findings.policy refers to.';

CREATE OR REPLACE VIEW erasures AS
SELECT lower(hex(name_digest)) AS conversation_digest, fromUnixTimestamp64Micro(stored.erased_at, 'UTC') AS erased_at,
    cause, erased_by, events
FROM stored_erasures AS stored FINAL
COMMENT 'A row for each time a conversation was erased. conversation_digest is the SHA-256 of its name, which is not kept. cause is request or retention; erased_by is who asked, and empty for retention.';

CREATE OR REPLACE VIEW downloads AS
SELECT fromUnixTimestamp64Micro(time_us, 'UTC') AS time, downloaded_by, conversation, event, digest
FROM stored_downloads FINAL
COMMENT 'A row for each time an original was downloaded from the pages or the API. digest is in hex.';

CREATE OR REPLACE VIEW alerts AS
SELECT id, rule, title, labels, if(stored.resolved_at IS NULL, 'firing', 'resolved') AS state,
    fromUnixTimestamp64Micro(stored.fired_at, 'UTC') AS fired_at,
    fromUnixTimestamp64Micro(stored.resolved_at, 'UTC') AS resolved_at,
    summary, action, path, told
FROM stored_alerts AS stored FINAL
COMMENT 'A row for each time an alert fired. state is firing or resolved. summary has the latest figures at which its rule held, and path leads into the review pages. told is the last thing each receiver accepted: nothing, firing or resolved.';

CREATE OR REPLACE VIEW findings AS
SELECT id, conversation, `check`, subject, verdict, reason, enforced, resolved, time, agent, tool, provider, model,
    message, action, events, evidence, caused_by, judged_at, policy, live, release, environment, user, labels, problem
FROM current_findings
COMMENT 'Every finding once, as it stands now. evidence is JSON; live is false for verdicts from importing old files or from a replay; problem is empty for a pass.';

CREATE OR REPLACE VIEW reviews AS
SELECT finding, reviewer, time, decision, note, conversation, `check`, verdict, reason, seen,
    toBool((finding, verdict, reason) NOT IN (
        SELECT id, verdict, reason FROM findings WHERE conversation IN (SELECT conversation FROM stored_reviews)
            AND id IN (SELECT finding FROM stored_reviews))) AS stale
FROM stored_reviews FINAL
COMMENT 'Every review, changes of mind included. seen is the finding as it was seen, as JSON; check, verdict and reason are from it. stale: that verdict or reason has since changed, or the finding was withdrawn.';

CREATE OR REPLACE VIEW review_outcomes AS
SELECT finding, verdict, reason,
    multiIf(
        has(groupArray(last_decision) AS decisions, 'correct') AND has(decisions, 'incorrect'), 'disputed',
        has(decisions, 'correct'), 'correct',
        has(decisions, 'incorrect'), 'incorrect',
        'unsure') AS outcome,
    count() AS reviewers, min(first_time) AS first_reviewed_at, max(last_time) AS last_reviewed_at
FROM
(
    SELECT finding, verdict, reason, argMax(decision, time) AS last_decision, min(time) AS first_time,
        max(time) AS last_time
    FROM stored_reviews
    GROUP BY finding, verdict, reason, reviewer
)
GROUP BY finding, verdict, reason
COMMENT 'What the reviewers, each by their latest decision, make of a finding with this verdict and reason: correct, incorrect, unsure or disputed. Join it to findings on all three, which leaves stale reviews out.';
