-- Findings of earlier formats are not rewritten. Until a replay they have no dimensions, and each counts under the
-- problem of its own reason, whatever caused it. The default must equal `problem_id` in findings/finding.py.
ALTER TABLE stored_findings
    ADD COLUMN IF NOT EXISTS release LowCardinality(String),
    ADD COLUMN IF NOT EXISTS environment LowCardinality(String),
    ADD COLUMN IF NOT EXISTS user String CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS labels_json LowCardinality(String),
    ADD COLUMN IF NOT EXISTS labels Map(String, String) ALIAS JSONExtract(labels_json, 'Map(String, String)'),
    ADD COLUMN IF NOT EXISTS problem LowCardinality(String) DEFAULT if(verdict = 'passed', '', lower(hex(substring(
        SHA256(concat(`check`, char(0), reason, char(0), agent, char(0), tool, char(0),
            if(JSONType(evidence, 'cause') = 'String', JSONExtractString(evidence, 'cause'), ''))), 1, 8))));

CREATE OR REPLACE VIEW findings AS
SELECT id, conversation, `check`, subject, verdict, reason, enforced, resolved, time, agent, tool, provider, model,
    message, action, events, evidence, caused_by, judged_at, policy, live, release, environment, user, labels, problem
FROM stored_findings FINAL
WHERE NOT withdrawn
COMMENT 'Every finding once, as it stands now. evidence is JSON; live is false for verdicts from importing old files or from a replay; problem is empty for a pass.';
