-- Counts per hour, day and week, which `warehouse.trends` derives from the stored posts, and their views.

-- A row counts the posts of the `step` seconds from `time`. A `community` or `category` of '*' is all together.
--   measure          subject     item
--   stressor         0           the stressor
--   unlisted         0           a stressor that the catalogue does not hold yet
--   wording          a stressor  the wording's hash
--   pair             a stressor  another in the same post
--   those of trends  0           0
-- Wordings and pairs are counted by the week only. `wording` is empty unless the floor of authors used it.
CREATE TABLE IF NOT EXISTS trend_counts (
    step UInt32,
    measure LowCardinality(String),
    community LowCardinality(String),
    subject UInt64,
    time DateTime64(3, 'UTC'),
    item UInt64,
    category LowCardinality(String),
    wording String,
    posts UInt32,
    authors UInt32,
    written UInt64,
    deleted UInt8
) ENGINE = ReplacingMergeTree(written, deleted) PARTITION BY step
ORDER BY (step, measure, community, subject, time, item, category)
SETTINGS fsync_after_insert = 1, old_parts_lifetime = 0, index_granularity = 2048;

CREATE OR REPLACE VIEW trends AS
SELECT step, time, community, category, measure, posts, authors FROM trend_counts FINAL
WHERE measure IN ('posts', 'scored', 'stressed', 'tagged', 'unexplained',
    'spiritual', 'physical', 'intellectual', 'social', 'vocational', 'emotional');

CREATE OR REPLACE VIEW stressor_trends AS
SELECT step, time, community, item AS stressor_id, known.name AS stressor, known.category AS category, posts, authors
FROM (SELECT * FROM trend_counts FINAL WHERE measure = 'stressor' AND subject = 0) AS counted
JOIN catalogue AS known ON counted.item = known.id;

CREATE OR REPLACE VIEW stressor_wordings AS
SELECT time, community, subject AS stressor_id, item AS wording_id, wording, posts, authors
FROM trend_counts FINAL WHERE step = 604800 AND measure = 'wording';

CREATE OR REPLACE VIEW stressor_pairs AS
SELECT time, community, subject AS stressor_id, item AS other_id, known.name AS other,
    known.category AS other_category, posts, authors
FROM (SELECT * FROM trend_counts FINAL WHERE step = 604800 AND measure = 'pair') AS counted
JOIN catalogue AS known ON counted.item = known.id;
