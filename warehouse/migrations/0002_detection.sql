-- The catalogue, the detector's long memory, and alerts.

CREATE TABLE IF NOT EXISTS catalogue_entries (
    id UInt64,
    name String,
    category LowCardinality(String),
    built_in Bool,
    merged_into UInt64,
    muted Bool,
    written UInt64
) ENGINE = ReplacingMergeTree(written) ORDER BY id SETTINGS fsync_after_insert = 1;

-- Wordings that an analyst has moved to another entry.
CREATE TABLE IF NOT EXISTS catalogue_splits (
    wording UInt64,
    stressor UInt64,
    written UInt64
) ENGINE = ReplacingMergeTree(written) ORDER BY wording SETTINGS fsync_after_insert = 1;

-- Counts per bucket of `step` seconds. `expires` is that of the posts counted: until then the row can be
-- counted again from them, and afterwards it is all that is left. Phrases and wordings are hashes.
CREATE TABLE IF NOT EXISTS total_counts (
    step UInt32,
    bucket Int32,
    community LowCardinality(String),
    model LowCardinality(String),
    expires Date,
    authors UInt32
) ENGINE = MergeTree ORDER BY (step, bucket) SETTINGS fsync_after_insert = 1;

-- `short`, `mid` and `long` count the authors who had not used the term for three lengths of time.
CREATE TABLE IF NOT EXISTS phrase_counts (
    step UInt32,
    bucket Int32,
    community LowCardinality(String),
    term UInt64,
    expires Date,
    short UInt32,
    mid UInt32,
    long UInt32,
    cued UInt32
) ENGINE = MergeTree PARTITION BY (step, intDiv(bucket, 128)) ORDER BY (term, bucket)
SETTINGS fsync_after_insert = 1, index_granularity = 1024, old_parts_lifetime = 0;

CREATE TABLE IF NOT EXISTS stressor_counts (
    step UInt32,
    bucket Int32,
    community LowCardinality(String),
    term UInt64,
    wording UInt64,
    expires Date,
    short UInt32,
    mid UInt32,
    long UInt32,
    cued UInt32
) ENGINE = MergeTree ORDER BY (step, bucket) SETTINGS fsync_after_insert = 1, old_parts_lifetime = 0;

-- What `stressors_daily` shows once the authors have expired.
CREATE TABLE IF NOT EXISTS stressor_days (
    bucket Int32,
    community LowCardinality(String),
    term UInt64,
    wording UInt64,
    expires Date,
    posts UInt32,
    authors UInt32
) ENGINE = MergeTree ORDER BY bucket SETTINGS fsync_after_insert = 1, old_parts_lifetime = 0;

-- An alert as it stood when it was raised.
CREATE TABLE IF NOT EXISTS alerts_raised (
    id String,
    time DateTime64(3, 'UTC'),
    kind LowCardinality(String),
    stressor String,
    stressor_id UInt64,
    category LowCardinality(String),
    phrases Array(String),
    community String,
    authors UInt32,
    expected Float64,
    window_hours UInt32,
    first_seen DateTime64(3, 'UTC'),
    live Bool
) ENGINE = ReplacingMergeTree ORDER BY id SETTINGS fsync_after_insert = 1;

-- Every rise that an alert has gathered. It stays open `until` the last of these has passed.
CREATE TABLE IF NOT EXISTS alert_signals (
    alert String,
    time DateTime64(3, 'UTC'),
    until DateTime64(3, 'UTC'),
    term UInt64,
    is_core Bool,
    wordings Array(String),
    communities Array(String)
) ENGINE = ReplacingMergeTree ORDER BY (alert, time, term) SETTINGS fsync_after_insert = 1;

-- What people have decided about an alert.
CREATE TABLE IF NOT EXISTS alert_states (
    alert String,
    state LowCardinality(String),
    written UInt64
) ENGINE = ReplacingMergeTree(written) ORDER BY alert SETTINGS fsync_after_insert = 1;
