-- Cross-media readings. Both tables stay empty unless a run is given a cross-media model.

-- What stays of a reading: no author, and nothing of the image but that it was used.
CREATE TABLE IF NOT EXISTS post_media (
    id String,
    platform LowCardinality(String),
    time DateTime64(3, 'UTC'),
    community LowCardinality(String),
    is_repost Bool,
    model LowCardinality(String),
    category LowCardinality(String),
    stress Nullable(Float32),
    modalities Array(LowCardinality(String)),
    written UInt64,
    deleted UInt8
) ENGINE = ReplacingMergeTree(written, deleted) ORDER BY (time, id, platform)
SETTINGS fsync_after_insert = 1, old_parts_lifetime = 0;

-- What it takes to judge a post beside its author's earlier ones, whenever those arrive. It expires with the
-- text. `drive` is what the words and the image add to the network's joint layer.
CREATE TABLE IF NOT EXISTS post_signals (
    id String,
    platform LowCardinality(String),
    time DateTime64(3, 'UTC'),
    community LowCardinality(String),
    is_repost Bool,
    model LowCardinality(String),
    author UInt64,
    comments Nullable(Int64),
    reposts Nullable(Int64),
    likes Nullable(Int64),
    modalities Array(LowCardinality(String)),
    drive Array(Float32),
    expires Date,
    written UInt64,
    deleted UInt8,
    INDEX by_written written TYPE minmax
) ENGINE = ReplacingMergeTree(written, deleted) PARTITION BY expires ORDER BY (time, id, platform)
TTL toDateTime(expires, 'UTC') + INTERVAL 1 HOUR
SETTINGS fsync_after_insert = 1, old_parts_lifetime = 0, ttl_only_drop_parts = 1;

CREATE OR REPLACE VIEW media_daily AS
SELECT toDate32(time) AS day, community, model, if(read = '', '(unread)', read) AS category, count() AS posts,
    round(avg(chance), 4) AS stress, countIf(has(modalities, 'text')) AS with_text,
    countIf(has(modalities, 'image')) AS with_image, countIf(has(modalities, 'counts')) AS with_counts
FROM (
    SELECT time, community, model, toString(category) AS read, stress AS chance, modalities
    FROM post_media FINAL WHERE NOT is_repost
)
GROUP BY day, community, model, category;
