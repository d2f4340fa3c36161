-- The analysts' views: right whatever was replayed, and with neither authors nor text.

CREATE OR REPLACE VIEW catalogue AS
SELECT id, name, category, built_in, muted FROM catalogue_entries FINAL WHERE merged_into = 0;

-- From the id that a mention was stored under to the entry that holds it now.
CREATE OR REPLACE VIEW catalogue_ids AS
SELECT entry.id AS stored_id, head.id AS stressor_id, head.name AS stressor, head.category AS stressor_category
FROM (SELECT id, if(merged_into = 0, id, merged_into) AS head_id FROM catalogue_entries FINAL) AS entry
JOIN catalogue AS head ON entry.head_id = head.id;

CREATE OR REPLACE VIEW posts AS
SELECT id, platform, time, community, language, is_repost, comments, likes, reposts, model, readable, stress,
    wellness, length(stressors) AS mentions
FROM post_readings FINAL;

CREATE OR REPLACE VIEW mentions AS
SELECT id, platform, time, community, if(known.stressor_id = 0, stored, known.stressor_id) AS stressor_id,
    if(known.stressor = '', '(rare)', known.stressor) AS stressor, category, score, model
FROM (
    SELECT id, platform, time, community, model, stored, category, score
    FROM post_readings FINAL ARRAY JOIN stressors AS stored, categories AS category, scores AS score
) AS mention
LEFT JOIN catalogue_ids AS known ON mention.stored = known.stored_id;

CREATE OR REPLACE VIEW stressors_daily AS
SELECT day, community, if(known.stressor_id = 0, stored, known.stressor_id) AS stressor_id,
    if(known.stressor = '', '(rare)', known.stressor) AS stressor,
    if(known.stressor_category = '', 'other', toString(known.stressor_category)) AS category,
    uniqExactIf((id, platform), past_posts = 0 AND past_authors = 0) + sum(past_posts) AS posts,
    uniqExactIf(author, past_posts = 0 AND past_authors = 0) + sum(past_authors) AS authors
FROM (
    SELECT toDate32(time) AS day, community, arrayJoin(stressors) AS stored, id, platform, author,
        toUInt32(0) AS past_posts, toUInt32(0) AS past_authors
    FROM post_texts FINAL WHERE counted
    UNION ALL
    SELECT toDate32('1970-01-01') + bucket, community, term, '', '', 0, posts, authors
    FROM stressor_days WHERE expires NOT IN (SELECT DISTINCT expires FROM post_texts)
) AS mention
LEFT JOIN catalogue_ids AS known ON mention.stored = known.stored_id
GROUP BY day, community, stressor_id, stressor, category;

CREATE OR REPLACE VIEW categories_daily AS
SELECT toDate32(time) AS day, community, arrayJoin(arrayDistinct(categories)) AS category, count() AS posts
FROM post_readings FINAL WHERE NOT is_repost
GROUP BY day, community, category;

CREATE OR REPLACE VIEW communities_daily AS
SELECT toDate32(time) AS day, community, count() AS posts, countIf(NOT readable) AS unreadable,
    count(stress) AS scored, countIf(stress >= 0.5) AS stressed,
    countIf(has(wellness, 'spiritual')) AS spiritual, countIf(has(wellness, 'physical')) AS physical,
    countIf(has(wellness, 'intellectual')) AS intellectual, countIf(has(wellness, 'social')) AS social,
    countIf(has(wellness, 'vocational')) AS vocational, countIf(has(wellness, 'emotional')) AS emotional
FROM post_readings FINAL WHERE NOT is_repost
GROUP BY day, community;

-- Shares of authors, and only of groups of at least 11.
CREATE OR REPLACE VIEW clinical_weekly AS
SELECT week, community, count() AS authors, round(avg(depressed), 2) AS depression,
    round(avg(level = 1), 2) AS minimum, round(avg(level = 2), 2) AS mild,
    round(avg(level = 3), 2) AS moderate, round(avg(level = 4), 2) AS severe,
    round(avg(ideation), 2) AS suicidal_ideation
FROM (
    SELECT toMonday(time) AS week, community, avg(depression) >= 0.5 AS depressed,
        medianExactLow(indexOf(['minimum', 'mild', 'moderate', 'severe'], toString(severity))) AS level,
        avg(suicidal_ideation) >= 0.5 AS ideation
    FROM post_clinical FINAL GROUP BY week, community, author
)
GROUP BY week, community HAVING authors >= 11;

CREATE OR REPLACE VIEW alerts AS
SELECT raised.id AS id, raised.time AS time, kind, stressor, phrases, community, authors, expected,
    if(known.head_id = 0, raised.stressor_id, known.head_id) AS stressor_id, category, window_hours, first_seen,
    multiIf(
        decided.state IN ('resolved', 'dismissed'), toString(decided.state),
        gathered.open_until < (SELECT fromUnixTimestamp64Second(max(toInt64(value)), 'UTC') FROM progress FINAL
            WHERE name = 'closed'), 'resolved',
        decided.state = 'acknowledged', 'acknowledged',
        'open'
    ) AS state,
    gathered.last_seen AS last_seen, gathered.all_wordings AS wordings, gathered.all_communities AS communities, live
FROM (SELECT * FROM alerts_raised FINAL) AS raised
LEFT JOIN (
    SELECT alert, max(time) AS last_seen, max(until) AS open_until,
        arrayDistinct(arrayFlatten(arrayMap(s -> s.3, arraySort(groupArray((time, term, wordings)))))) AS all_wordings,
        arraySort(groupUniqArrayArray(communities)) AS all_communities
    FROM alert_signals FINAL GROUP BY alert
) AS gathered ON raised.id = gathered.alert
LEFT JOIN (SELECT alert, state FROM alert_states FINAL) AS decided ON raised.id = decided.alert
LEFT JOIN (SELECT stored_id, stressor_id AS head_id FROM catalogue_ids) AS known ON raised.stressor_id = known.stored_id;

CREATE OR REPLACE VIEW rejects AS
SELECT DISTINCT source, line, reason FROM dead_letters;
