-- A block stands in the way if the latest history still shows it and no provider is known to have accepted it.
-- Broken arguments and oversize results often go through, so those count only once a provider has refused them.

CREATE VIEW IF NOT EXISTS stuck_conversations AS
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
            AND (JSONHas(evidence, 'path') OR JSONHas(evidence, 'call_path') OR JSONHas(evidence, 'result_path')))
        OR (`check` = 'arguments' AND reason = 'invalid_arguments' AND ifNull(enforced, false))
        OR (`check` = 'size' AND ifNull(enforced, false) AND id IN (
            SELECT assumeNotNull(caused_by) FROM findings WHERE `check` = 'response' AND reason = 'context_overflow'
                AND caused_by IS NOT NULL)))
    GROUP BY conversation
)
COMMENT 'Each conversation whose latest history will still be refused. findings lists the blocks in the way, oldest first, and the other columns describe the oldest.';
