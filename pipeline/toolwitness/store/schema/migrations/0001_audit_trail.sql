-- Every table replaces rows by key, so any insert is safe to repeat, and every view reads with FINAL.

CREATE TABLE IF NOT EXISTS stored_events
(
    conversation String CODEC(ZSTD(1)),
    id           String CODEC(ZSTD(1)),
    digest       FixedString(32) CODEC(NONE),
    type         LowCardinality(String),
    form         LowCardinality(String),
    agent        LowCardinality(String),
    source       String CODEC(ZSTD(1)),
    time         DateTime64(6, 'UTC') CODEC(Delta, ZSTD(1)),
    received_at  DateTime64(6, 'UTC') CODEC(Delta, ZSTD(1)),
    earliness    UInt64 MATERIALIZED bitNot(toUInt64(toUnixTimestamp64Micro(received_at))) CODEC(Delta, ZSTD(1)),
    original     String CODEC(ZSTD(1)),
    INDEX by_receipt received_at TYPE minmax GRANULARITY 1
)
ENGINE = ReplacingMergeTree(earliness)
-- By a time that we control, so that an absurd timestamp cannot spread a batch over partitions.
PARTITION BY toYYYYMM(received_at)
ORDER BY (conversation, id, digest)
-- Each merge compresses the originals again and has almost nothing to drop, so they are merged in fewer, wider steps.
SETTINGS index_granularity = 1024, index_granularity_bytes = 1048576, min_parts_to_merge_at_once = 16,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 10
COMMENT 'Internal. Originals; of a redelivered one, the first receipt counts.';

CREATE TABLE IF NOT EXISTS stored_findings
(
    id           String CODEC(ZSTD(1)),
    conversation String CODEC(ZSTD(1)),
    `check`      LowCardinality(String),
    subject      String CODEC(ZSTD(1)),
    verdict      LowCardinality(String),
    reason       LowCardinality(String),
    enforced     Nullable(Bool),
    resolved     Bool,
    time         DateTime64(6, 'UTC') CODEC(Delta, ZSTD(1)),
    agent        LowCardinality(String),
    tool         LowCardinality(String),
    provider     LowCardinality(String),
    model        LowCardinality(String),
    message      String CODEC(ZSTD(1)),
    action       LowCardinality(String),
    events       Array(String) CODEC(ZSTD(1)),
    evidence     String CODEC(ZSTD(1)),
    caused_by    Nullable(String) CODEC(ZSTD(1)),
    judged_at    DateTime64(6, 'UTC') CODEC(Delta, ZSTD(1)),
    policy       LowCardinality(String),
    live         Bool,
    withdrawn    Bool,
    version      UInt64 CODEC(ZSTD(1)),
    INDEX by_id id TYPE bloom_filter(0.01) GRANULARITY 4,
    INDEX by_conversation conversation TYPE bloom_filter(0.01) GRANULARITY 4,
    INDEX by_judging judged_at TYPE minmax GRANULARITY 1
)
-- Not partitioned: dropping or detaching the partition of a newer version would bring the older one back.
ENGINE = ReplacingMergeTree(version)
PRIMARY KEY (toStartOfHour(time), conversation)
ORDER BY (toStartOfHour(time), conversation, id)
SETTINGS index_granularity = 2048,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 10
COMMENT 'Internal. Every revision of every finding; a withdrawal is a row too.';

CREATE TABLE IF NOT EXISTS stored_conversations
(
    conversation  String CODEC(ZSTD(1)),
    policy        LowCardinality(String),
    epoch         UInt32,
    events        UInt64,
    judged        Bool,
    settled_until Int64,
    deadline      Nullable(Int64),
    revision      UInt64,
    -- The epoch comes first, so that a worker that was in mid-batch cannot undo a replay.
    version       UInt128 MATERIALIZED bitShiftLeft(toUInt128(epoch), 64) + revision
)
ENGINE = ReplacingMergeTree(version)
ORDER BY conversation
SETTINGS index_granularity = 128,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 10
COMMENT 'Internal. How far each conversation has been judged. Times are microseconds since 1970.';

CREATE TABLE IF NOT EXISTS stored_policies
(
    id       String,
    settings String
)
ENGINE = ReplacingMergeTree
ORDER BY id
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1
COMMENT 'Internal. Every policy that a conversation was judged under.';

CREATE VIEW IF NOT EXISTS events AS
SELECT id, conversation, type, time, received_at, agent, form, source, lower(hex(e.digest)) AS digest, original
FROM stored_events AS e FINAL
COMMENT 'Every original once, exactly as it arrived. digest is its SHA-256.';

CREATE VIEW IF NOT EXISTS findings AS
SELECT id, conversation, `check`, subject, verdict, reason, enforced, resolved, time, agent, tool, provider, model,
    message, action, events, evidence, caused_by, judged_at, policy, live
FROM stored_findings FINAL
WHERE NOT withdrawn
COMMENT 'Every finding once, as it stands now. evidence is JSON; live is false for verdicts from importing old files or from a replay.';

CREATE VIEW IF NOT EXISTS policies AS
SELECT id, settings
FROM stored_policies FINAL
COMMENT 'The settings, as JSON, that findings.policy refers to.';
