"""The model: its versions, the gate's verdicts, the labels, and how its readings drift.

Training happens by the clock on the wall, which in a replay is years after the posts. So these tables list
everything from the period's start on.
"""

from dashboards.panels.base import ALERTS_CHOSEN, START, Dashboard, Panel, shares_over_time

_QUEUES = f"""FROM label_queue JOIN alerts ON label_queue.alert = alerts.id
WHERE state != 'dismissed' AND {ALERTS_CHOSEN}"""

_SUMMARY = Panel(
    "model-summary",
    "Summary",
    "tiles",
    "Training is scheduled for 1 January and 1 July, UTC.",
    {"serving": "text", "labels": "count", "waiting_for_a_label": "count", "next_scheduled_training": "day"},
    f"""
SELECT (SELECT if(count() = 0, 'as shipped', argMax(id, created)) FROM models WHERE models.serving)
        AS serving,
    (SELECT count() FROM labels) AS labels, (SELECT sum(waiting) {_QUEUES}) AS waiting_for_a_label,
    toDateTime(addMonths(toStartOfInterval(now('UTC'), INTERVAL 6 MONTH), 6), 'UTC')
        AS next_scheduled_training""",
    width=12,
)

VERSIONS = Panel(
    "versions",
    "Versions",
    "table",
    "Each model and the one that it was adapted from.",
    {"model": "text", "state": "tag", "line": "text", "parent": "text", "created": "time", "labels": "count"},
    f"""
SELECT id AS model, if(serving, 'serving', 'idle') AS state, line, parent, created, labels FROM models
WHERE serving OR created >= {START} ORDER BY created DESC LIMIT 30""",
    width=12,
    empty="No model has been adapted yet.",
)

GATE = Panel(
    "gate",
    "Gate results",
    "table",
    "Each candidate against the model that served then. A check passes if After reaches Needed.",
    {
        "candidate": "text",
        "judged": "time",
        "check": "text",
        "result": "tag",
        "posts": "count",
        "before": "number",
        "after": "number",
        "needed": "number",
    },
    f"""
SELECT model AS candidate, time AS judged, check, if(after >= least, 'passed', 'failed') AS result, posts,
    before, after, least AS needed
FROM gate_results WHERE time >= {START} ORDER BY time DESC, check LIMIT 30""",
    width=12,
    empty="The gate has judged no candidate yet.",
)

_QUEUE = Panel(
    "label-queue",
    "Labels waiting",
    "table",
    "The posts that the ten latest alerts have queued.",
    {"alert_id": "alert", "stressor": "text", "waiting": "count", "labelled": "count", "skipped": "count"},
    f"""
SELECT id AS alert_id, stressor, waiting, labelled, skipped {_QUEUES} AND (waiting > 0 OR time >= {START})
ORDER BY time DESC LIMIT 10""",
    width=4,
    empty="No alert has queued posts.",
)

_REQUESTS = Panel(
    "training",
    "Training",
    "table",
    "The latest requests, and what came of them.",
    {"asked": "time", "reason": "text", "state": "tag", "outcome": "text"},
    f"""
SELECT asked, reason, state, outcome FROM training_requests
WHERE asked >= {START} ORDER BY asked DESC LIMIT 10""",
    width=12,
    empty="No training has been asked for.",
)

_DRIFT = Panel(
    "drift",
    "Drift",
    "lines",
    "More stressed posts with no stressor found suggest one that the model has not learnt.",
    {"time": "time", "series": "text", "share": "share"},
    shares_over_time({"tagged": "a stressor found", "unexplained": "stressed, but none found"}, "scored"),
    width=8,
)

MODEL = Dashboard("model", "Model", (_SUMMARY, _DRIFT, _QUEUE, VERSIONS, GATE, _REQUESTS))
