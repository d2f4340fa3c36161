-- Posts. A later `written` replaces an earlier row, and `deleted` cancels it.

-- Every post ever read, and the tombstones. Written last, so a post listed here is stored whole.
CREATE TABLE IF NOT EXISTS post_keys (
    id String,
    platform LowCardinality(String),
    time DateTime64(3, 'UTC'),
    digest UInt64,
    expires Date,
    forgotten Bool,
    written UInt64
) ENGINE = ReplacingMergeTree(written) ORDER BY (id, platform)
SETTINGS fsync_after_insert = 1, index_granularity = 1024;

-- What stays of a post: no text, wording or author. Unpartitioned, so one insert may span any years.
CREATE TABLE IF NOT EXISTS post_readings (
    id String,
    platform LowCardinality(String),
    time DateTime64(3, 'UTC'),
    community LowCardinality(String),
    language LowCardinality(String),
    is_repost Bool,
    comments Nullable(Int64),
    likes Nullable(Int64),
    reposts Nullable(Int64),
    model LowCardinality(String),
    readable Bool,
    stress Nullable(Float32),
    wellness Array(LowCardinality(String)),
    stressors Array(UInt64),
    categories Array(LowCardinality(String)),
    scores Array(Float32),
    written UInt64,
    deleted UInt8,
    INDEX by_written written TYPE minmax
) ENGINE = ReplacingMergeTree(written, deleted) ORDER BY (time, id, platform)
SETTINGS fsync_after_insert = 1, old_parts_lifetime = 0;

-- What expires. The writer drops a day's partition when it is due, and the TTL does if no writer runs.
CREATE TABLE IF NOT EXISTS post_texts (
    id String,
    platform LowCardinality(String),
    time DateTime64(3, 'UTC'),
    community LowCardinality(String),
    model LowCardinality(String),
    author UInt64,
    text String,
    fingerprint UInt64,
    counted Bool,
    starts Array(UInt32),
    ends Array(UInt32),
    wordings Array(String),
    wording_ids Array(UInt64),
    stressors Array(UInt64),
    names Array(String),
    categories Array(LowCardinality(String)),
    phrases Array(UInt64),
    cued Array(UInt64),
    expires Date,
    written UInt64,
    deleted UInt8
) ENGINE = ReplacingMergeTree(written, deleted) PARTITION BY expires ORDER BY (time, id, platform)
TTL toDateTime(expires, 'UTC') + INTERVAL 1 HOUR
SETTINGS fsync_after_insert = 1, old_parts_lifetime = 0, ttl_only_drop_parts = 1, index_granularity = 1024,
    merge_max_block_size = 1024;

CREATE TABLE IF NOT EXISTS post_clinical (
    id String,
    platform LowCardinality(String),
    time DateTime64(3, 'UTC'),
    community LowCardinality(String),
    author UInt64,
    depression Float32,
    severity LowCardinality(String),
    suicidal_ideation Float32,
    expires Date,
    written UInt64,
    deleted UInt8
) ENGINE = ReplacingMergeTree(written, deleted) PARTITION BY expires ORDER BY (time, id, platform)
TTL toDateTime(expires, 'UTC') + INTERVAL 1 HOUR
SETTINGS fsync_after_insert = 1, old_parts_lifetime = 0, ttl_only_drop_parts = 1;

-- Records that could not be read. `marks` are keyed hashes of their fields, by which `forget` finds them.
CREATE TABLE IF NOT EXISTS dead_letters (
    source String,
    line UInt64,
    reason String,
    raw String,
    marks Array(UInt64),
    expires Date
) ENGINE = ReplacingMergeTree PARTITION BY expires ORDER BY (source, line, cityHash64(raw))
TTL toDateTime(expires, 'UTC') + INTERVAL 1 HOUR
SETTINGS fsync_after_insert = 1, old_parts_lifetime = 0, ttl_only_drop_parts = 1;

-- Keyed hashes of the authors and post ids that were forgotten.
CREATE TABLE IF NOT EXISTS forgotten (
    mark UInt64,
    is_author Bool
) ENGINE = ReplacingMergeTree ORDER BY (mark, is_author) SETTINGS fsync_after_insert = 1;

-- How far each reader and the detector have come.
CREATE TABLE IF NOT EXISTS progress (
    name String,
    value String,
    written UInt64
) ENGINE = ReplacingMergeTree(written) ORDER BY name SETTINGS fsync_after_insert = 1;
