-- Labels, the queue of posts to label, training requests, and the models' lineage.

-- One row a text: `id` is a hash of it. Offsets count code points. Labels never expire, so each keeps its
-- post's key and its author's keyed hash (0 if unknown), by which it is forgotten.
CREATE TABLE IF NOT EXISTS labelled_posts (
    id String,
    post String,
    platform LowCardinality(String),
    author UInt64,
    time DateTime64(3, 'UTC'),
    text String,
    starts Array(UInt32),
    ends Array(UInt32),
    names Array(String),
    categories Array(LowCardinality(String)),
    alert String,
    source LowCardinality(String),
    held_out Bool,
    labelled DateTime64(3, 'UTC'),
    written UInt64
) ENGINE = ReplacingMergeTree(written) ORDER BY id SETTINGS fsync_after_insert = 1, old_parts_lifetime = 0;

-- The posts that an alert wants labelled. The text stays in post_texts, and an entry expires with it.
-- `label` is the id that the text's label will have.
CREATE TABLE IF NOT EXISTS queued_posts (
    alert String,
    label String,
    post String,
    platform LowCardinality(String),
    time DateTime64(3, 'UTC'),
    rank UInt32,
    starts Array(UInt32),
    ends Array(UInt32),
    categories Array(LowCardinality(String)),
    skipped Bool,
    expires Date,
    written UInt64
) ENGINE = ReplacingMergeTree(written) PARTITION BY expires ORDER BY (alert, label)
TTL toDateTime(expires, 'UTC') + INTERVAL 1 HOUR
SETTINGS fsync_after_insert = 1, old_parts_lifetime = 0, ttl_only_drop_parts = 1;

-- `labels_until`, here and below, is the `written` of the latest label that training was given.
CREATE TABLE IF NOT EXISTS request_states (
    id String,
    reason LowCardinality(String),
    alert String,
    asked DateTime64(3, 'UTC'),
    state LowCardinality(String),
    attempts UInt32,
    outcome String,
    model String,
    labels_until UInt64,
    finished Nullable(DateTime64(3, 'UTC')),
    written UInt64
) ENGINE = ReplacingMergeTree(written) ORDER BY id SETTINGS fsync_after_insert = 1;

-- A `line` is all that descends from one value of the model setting: fast, accurate, or a bundle's id.
CREATE TABLE IF NOT EXISTS model_versions (
    line String,
    id String,
    parent String,
    name String,
    created DateTime64(3, 'UTC'),
    request String,
    labels UInt32,
    labels_until UInt64,
    written UInt64
) ENGINE = ReplacingMergeTree(written) ORDER BY (line, id) SETTINGS fsync_after_insert = 1;

-- Only ever added to. A line's latest row names the model that serves, so one insert is a whole promotion.
CREATE TABLE IF NOT EXISTS model_changes (
    line String,
    model String,
    previous String,
    action LowCardinality(String),
    request String,
    time DateTime64(3, 'UTC'),
    written UInt64
) ENGINE = MergeTree ORDER BY (line, written) SETTINGS fsync_after_insert = 1;

-- A check passes if `after` is at least `least`. Checks are named, so that new ones need no new columns.
CREATE TABLE IF NOT EXISTS gate_verdicts (
    model String,
    baseline String,
    time DateTime64(3, 'UTC'),
    passed Bool,
    reason String,
    checks Array(Tuple(name String, posts UInt32, before Float64, after Float64, least Float64)),
    written UInt64
) ENGINE = ReplacingMergeTree(written) ORDER BY (model, baseline) SETTINGS fsync_after_insert = 1;

CREATE OR REPLACE VIEW labels AS
SELECT id, time, alert, source, labelled, held_out, length(starts) AS spans, categories FROM labelled_posts FINAL;

CREATE OR REPLACE VIEW label_queue AS
SELECT alert, count() AS queued, countIf(done) AS labelled, countIf(is_skipped AND NOT done) AS skipped,
    countIf(NOT is_skipped AND NOT done) AS waiting
FROM (SELECT alert, skipped AS is_skipped, label IN (SELECT id FROM labelled_posts) AS done FROM queued_posts FINAL)
GROUP BY alert;

CREATE OR REPLACE VIEW training_requests AS
SELECT id, reason, alert, asked, state, attempts, outcome, model, finished FROM request_states FINAL;

CREATE OR REPLACE VIEW promotions AS
SELECT line, time, action, model, previous, request FROM model_changes;

-- Where no adapted model serves, the latest start of the line does: a release may have replaced the first.
CREATE OR REPLACE VIEW models AS
SELECT line, id, parent, name, created, request, labels, (line, id) IN (
    SELECT line, argMax(id, (parent != '', written)) FROM model_versions
    WHERE parent = '' OR (line, id) IN (SELECT line, argMax(model, written) FROM model_changes GROUP BY line)
    GROUP BY line
) AS serving
FROM model_versions FINAL;

CREATE OR REPLACE VIEW gate_results AS
SELECT model, baseline, time, passed, reason, one.name AS check, one.posts AS posts, one.before AS before,
    one.after AS after, one.least AS least
FROM gate_verdicts FINAL ARRAY JOIN checks AS one;
