-- What the workers say of themselves.

-- One row a worker and interval of `seconds`, ending at `time` by the wall clock.
CREATE TABLE IF NOT EXISTS worker_intervals (
    time DateTime64(3, 'UTC'),
    worker LowCardinality(String),
    seconds Float32,
    posts UInt32,
    rejects UInt32,
    retries UInt32,
    lag_messages UInt64,
    lag_seconds Float32,
    admit_seconds Float32,
    tag_seconds Float32,
    store_seconds Float32,
    close_seconds Float32
) ENGINE = ReplacingMergeTree ORDER BY (time, worker) TTL toDateTime(time, 'UTC') + INTERVAL 30 DAY;

-- `lag_seconds` is the longest that a record waited to be stored. A stage's seconds are the mean of a batch.
CREATE OR REPLACE VIEW pipeline_stats AS
SELECT * FROM worker_intervals FINAL;
