-- A long original is stored as a list of pieces, which the originals of its conversation share.
-- The defaults are for rows of earlier formats, which are not rewritten.
ALTER TABLE stored_events
    ADD COLUMN IF NOT EXISTS seq Int64
        DEFAULT if(form IN ('span', 'log'), 0, JSONExtractInt(original, 'seq')) CODEC(ZSTD(1)) AFTER time,
    ADD COLUMN IF NOT EXISTS pieces Array(FixedString(16)) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS size UInt32 DEFAULT length(original) CODEC(ZSTD(1)),
    -- Where the messages view finds this event's text: in 'original', in 'stored_messages', or '' for nowhere yet.
    ADD COLUMN IF NOT EXISTS text_in LowCardinality(String);

CREATE TABLE IF NOT EXISTS stored_pieces
(
    conversation String CODEC(ZSTD(1)),
    key          FixedString(16) CODEC(NONE),
    text         String CODEC(ZSTD(1))
)
ENGINE = ReplacingMergeTree
ORDER BY (conversation, key)
SETTINGS index_granularity = 1024, index_granularity_bytes = 1048576, min_parts_to_merge_at_once = 8,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 10
COMMENT 'Internal. The pieces of long originals. key is the first half of the SHA-256 of text.';

CREATE TABLE IF NOT EXISTS stored_messages
(
    conversation String CODEC(ZSTD(1)),
    key          FixedString(16) CODEC(NONE),
    thread       LowCardinality(String),
    role         LowCardinality(String),
    kind         LowCardinality(String),
    tool         LowCardinality(String),
    call_id      String CODEC(ZSTD(1)),
    time         DateTime64(6, 'UTC') CODEC(ZSTD(1)),
    earliness    UInt64 MATERIALIZED bitNot(toUInt64(toUnixTimestamp64Micro(time))) CODEC(ZSTD(1)),
    text         String CODEC(ZSTD(1))
)
ENGINE = ReplacingMergeTree(earliness)
ORDER BY (conversation, key)
SETTINGS index_granularity = 1024, index_granularity_bytes = 1048576, min_parts_to_merge_at_once = 8,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 10
COMMENT 'Internal. The text of each distinct message, with the time of the earliest event that shows it.';

-- The pieces come from a correlated subquery and not from a join, because ClickHouse drops that subquery from any
-- query that does not read `original`, and otherwise reads only the pieces of the conversations that were chosen.
CREATE OR REPLACE VIEW events AS
SELECT id, conversation, type, time, received_at, agent, form, source, lower(hex(e.digest)) AS digest,
    concat(e.original, ifNull(arrayStringConcat(
        arrayMap(key -> known.2[indexOfAssumeSorted(known.1, key)], pieces)), '')) AS original
FROM (
    SELECT *, (
        SELECT (sorted.1, sorted.2) FROM (
            SELECT conversation, arraySort(each -> each.1, groupArray((key, text))) AS sorted
            FROM stored_pieces GROUP BY conversation) AS p
        WHERE p.conversation = stored.conversation) AS known
    FROM stored_events AS stored FINAL) AS e
COMMENT 'Every original once, exactly as it arrived. digest is its SHA-256.';

-- The text of a short tool call or result is read from its original, so that it is not stored twice.
CREATE VIEW IF NOT EXISTS messages AS
SELECT conversation, thread, role, kind,
    if(call_id = '', named, ifNull(anyLast(nullIf(named, '')) OVER (
        PARTITION BY conversation, thread, call_id ORDER BY first, kind ROWS UNBOUNDED PRECEDING), '')) AS tool,
    call_id, first AS time, text
FROM (
    SELECT conversation, thread, role, kind, call_id, text, max(tool) AS named, min(time) AS first
    FROM (
        SELECT conversation, toString(thread) AS thread, toString(role) AS role, toString(kind) AS kind,
            toString(tool) AS tool, call_id, time, text
        FROM stored_messages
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

-- As before, and a call that only an error names also stands in the way.
CREATE OR REPLACE VIEW stuck_conversations AS
SELECT conversation, earliest.3 AS agent, earliest.1 AS since, earliest.2 AS finding, earliest.4 AS `check`,
    earliest.5 AS reason, earliest.6 AS message, earliest.7 AS action, blocks AS findings
FROM
(
    SELECT conversation,
        min((time, id, toString(agent), toString(`check`), toString(reason), message, toString(action))) AS earliest,
        arrayMap(block -> block.2, arraySort(groupArray((time, id)))) AS blocks
    FROM findings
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
