-- What each route has been told about each alert. Routes appear by name only: no address or secret is stored.
-- `notices` counts those delivered. They take turns, so an odd count means the route believes the alert is open.

CREATE TABLE IF NOT EXISTS delivery_states (
    route String,
    alert String,
    notices UInt32,
    delivered DateTime64(3, 'UTC'),
    attempts UInt32,
    retry DateTime64(3, 'UTC'),
    error String,
    version UInt64
) ENGINE = ReplacingMergeTree(version) ORDER BY (route, alert) SETTINGS fsync_after_insert = 1;

CREATE OR REPLACE VIEW deliveries AS
SELECT route, alert, notices, if(notices > 0, delivered, NULL) AS last_delivered, attempts,
    if(attempts > 0, retry, NULL) AS next_attempt, error
FROM delivery_states FINAL;
