-- A model for another language may have learnt only some of the clinical tasks.
ALTER TABLE post_clinical
    MODIFY COLUMN depression Nullable(Float32),
    MODIFY COLUMN severity LowCardinality(Nullable(String)),
    MODIFY COLUMN suicidal_ideation Nullable(Float32);

-- Each share is of the authors who have that reading, and only where they are at least 11.
CREATE OR REPLACE VIEW clinical_weekly AS
SELECT week, community, count() AS authors,
    if(count(depressed) >= 11, round(avg(depressed), 2), NULL) AS depression,
    if(count(level) >= 11, round(avg(level = 1), 2), NULL) AS minimum,
    if(count(level) >= 11, round(avg(level = 2), 2), NULL) AS mild,
    if(count(level) >= 11, round(avg(level = 3), 2), NULL) AS moderate,
    if(count(level) >= 11, round(avg(level = 4), 2), NULL) AS severe,
    if(count(ideation) >= 11, round(avg(ideation), 2), NULL) AS suicidal_ideation
FROM (
    SELECT toMonday(time) AS week, community, avg(depression) >= 0.5 AS depressed,
        medianExactLow(
            nullIf(indexOf(['minimum', 'mild', 'moderate', 'severe'], ifNull(severity, '')), 0)
        ) AS level,
        avg(suicidal_ideation) >= 0.5 AS ideation
    FROM post_clinical FINAL GROUP BY week, community, author
)
GROUP BY week, community HAVING authors >= 11;
