-- A span that names no conversation is filed by the other spans of its trace, and moves if a later one says more.
CREATE TABLE IF NOT EXISTS stored_traces
(
    trace        String CODEC(ZSTD(1)),
    span         String CODEC(ZSTD(1)),
    parent       String CODEC(ZSTD(1)),
    time         Int64 CODEC(Delta, ZSTD(1)),
    conversation String CODEC(ZSTD(1)),
    named        Bool,
    state        LowCardinality(String),
    written_at   DateTime('UTC') DEFAULT now() CODEC(Delta, ZSTD(1)),
    INDEX by_conversation conversation TYPE bloom_filter(0.001) GRANULARITY 4
)
ENGINE = ReplacingMergeTree
ORDER BY (trace, conversation, named, time, span, parent)
SETTINGS index_granularity = 1024,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 10
COMMENT 'Internal. Where each span stands in its trace, and the conversation that it names or was filed in, which is empty once erased. state is filed, leaving or gone. time is in microseconds.';

CREATE TABLE IF NOT EXISTS stored_moves
(
    conversation String CODEC(ZSTD(1)),
    id           String CODEC(ZSTD(1)),
    digest       FixedString(32) CODEC(NONE),
    moved_to     String CODEC(ZSTD(1)),
    moved_at     DateTime('UTC') DEFAULT now() CODEC(Delta, ZSTD(1))
)
ENGINE = ReplacingMergeTree
ORDER BY (conversation, id, digest, moved_to)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 10
COMMENT 'Internal. Each original that left a conversation for another. moved_to is empty if that one had been erased.';

-- What has left a conversation is replaced there by a tombstone: a row of the same key that is marked as moved.
ALTER TABLE stored_events ADD COLUMN IF NOT EXISTS moved Bool DEFAULT false;

ALTER TABLE stored_messages ADD COLUMN IF NOT EXISTS moved Bool DEFAULT false;

ALTER TABLE stored_repairs ADD COLUMN IF NOT EXISTS moved Bool DEFAULT false;

CREATE OR REPLACE VIEW repairs AS
SELECT conversation, event, digest, time, dialect, edits, patch, unmended, warnings
FROM stored_repairs FINAL
WHERE NOT moved
COMMENT 'One row for each event whose history holds a block. digest names its original, which is untouched. patch is a JSON Patch to its request or messages; edits and unmended are JSON lists of what that mends and leaves.';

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
    FROM stored_events AS stored FINAL WHERE NOT moved) AS e
COMMENT 'Every original once, exactly as it arrived. digest is its SHA-256.';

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
        FROM stored_messages FINAL WHERE NOT moved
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
