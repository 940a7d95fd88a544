-- A sealer writes a draft (its leaves and their entries), wins a ballot for it, and then signs. Only a draft that
-- stored_tree_heads names is part of the log.
CREATE TABLE IF NOT EXISTS stored_leaves
(
    position UInt64 CODEC(Delta, ZSTD(1)),
    draft    UInt64 CODEC(ZSTD(1)),
    leaf     String CODEC(NONE)
)
ENGINE = ReplacingMergeTree
ORDER BY (position, draft)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 10
COMMENT 'Internal. The leaves of the Merkle log. They are salted, and outlive erasure.';

CREATE TABLE IF NOT EXISTS stored_seals
(
    kind     LowCardinality(String),
    subject  String CODEC(ZSTD(1)),
    position UInt64 CODEC(ZSTD(1)),
    draft    UInt64 CODEC(ZSTD(1)),
    scope    LowCardinality(String),
    salt     String CODEC(NONE),
    hashes   String CODEC(NONE),
    labels   String CODEC(ZSTD(1)),
    keys     Array(FixedString(16)) CODEC(NONE)
)
ENGINE = ReplacingMergeTree
ORDER BY (kind, subject, position, draft)
SETTINGS index_granularity = 1024, index_granularity_bytes = 1048576, min_parts_to_merge_at_once = 8,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 10
COMMENT 'Internal. The entry behind each leaf: its salt, and the hashes of its rows. subject is a conversation, a problem or a policy. It is erased with its conversation.';

CREATE TABLE IF NOT EXISTS stored_erased_seals
(
    name_digest FixedString(32) CODEC(NONE),
    position    UInt64 CODEC(ZSTD(1)),
    draft       UInt64 CODEC(ZSTD(1)),
    followed    Bool,
    scope       LowCardinality(String),
    link        String CODEC(NONE)
)
ENGINE = ReplacingMergeTree
ORDER BY (name_digest, position, draft, followed)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 10
COMMENT 'Internal. For each erased entry, what shows whose leaf it was. followed: it went with another conversation, to which a span had moved.';

CREATE TABLE IF NOT EXISTS stored_ballots
(
    start    UInt64,
    round    UInt64,
    proposer UInt64,
    accepted UInt64
)
ENGINE = ReplacingMergeTree
ORDER BY (start, round, proposer, accepted)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 10
COMMENT 'Internal. How sealers agree on the one draft that extends the log from start. accepted is a draft, or 0.';

CREATE TABLE IF NOT EXISTS stored_tree_heads
(
    size     UInt64,
    draft    UInt64,
    note     String CODEC(ZSTD(1)),
    frontier String CODEC(ZSTD(1)),
    parts    String CODEC(ZSTD(1))
)
ENGINE = ReplacingMergeTree
ORDER BY size
SETTINGS index_granularity = 256,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 10
COMMENT 'Internal. Each signed checkpoint, the hashes from which its tree goes on, and the data parts that it had read.';
