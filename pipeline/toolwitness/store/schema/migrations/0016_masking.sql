ALTER TABLE stored_events ADD COLUMN IF NOT EXISTS masked Bool DEFAULT false;

CREATE OR REPLACE VIEW events AS
SELECT id, conversation, type, time, received_at, agent, form, source, lower(hex(e.digest)) AS digest,
    concat(e.original, ifNull(arrayStringConcat(
        arrayMap(key -> known.2[indexOfAssumeSorted(known.1, key)], pieces)), '')) AS original, masked
FROM (
    SELECT *, (
        SELECT (sorted.1, sorted.2) FROM (
            SELECT conversation, arraySort(each -> each.1, groupArray((key, text))) AS sorted
            FROM stored_pieces GROUP BY conversation) AS p
        WHERE p.conversation = stored.conversation) AS known
    FROM stored_events AS stored FINAL WHERE NOT moved) AS e
COMMENT 'Every original once, exactly as it arrived unless it is masked: then tokens stand in it for values. digest is the SHA-256 of what is kept.';
