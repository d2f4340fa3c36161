"""Every Prometheus metric of a worker. Label values are listed here, so the number of series is fixed."""

from typing import Literal, NamedTuple

STAGES = ("admit", "tag", "store", "close")


class Metric(NamedTuple):
    """`name` is as PromQL writes it; a histogram adds `_bucket`, `_sum` and `_count`."""

    name: str
    kind: Literal["counter", "gauge", "histogram"]
    help: str
    label: str = ""
    values: tuple[str, ...] = ()


RECORDS = Metric(
    "stresswatch_records_total",
    "counter",
    "Records read, by what became of them.",
    "outcome",
    ("stored", "replaced", "unchanged", "forgotten", "deleted", "rejected"),
)
MENTIONS = Metric("stresswatch_mentions_total", "counter", "Mentions of stressors found.")
RETRIES = Metric("stresswatch_retries_total", "counter", "Failed tries of a stage.", "stage", STAGES)
STAGE_SECONDS = Metric(
    "stresswatch_stage_seconds", "histogram", "Time that a batch spends in a stage.", "stage", STAGES
)
LATENCY = Metric(
    "stresswatch_latency_seconds", "histogram", "Time from a record's entering the topic until it is stored."
)
LAG = Metric("stresswatch_lag_messages", "gauge", "Messages of this worker's partitions not yet stored.")
PARTITIONS = Metric("stresswatch_partitions", "gauge", "Partitions assigned to this worker.")
READY = Metric("stresswatch_ready", "gauge", "1 while the worker is in its group and no stage is failing.")
MODEL = Metric("stresswatch_model_info", "gauge", "One series, whose label is the serving model.", "model")
OPEN_ALERTS = Metric("stresswatch_open_alerts", "gauge", "Alerts that are open or acknowledged.")
DRIFT = Metric(
    "stresswatch_drift",
    "gauge",
    "Total variation distance between the categories mentioned in the last 7 days and in the 28 before.",
)
TRAINING_REQUESTS = Metric(
    "stresswatch_training_requests",
    "gauge",
    "Training requests, by state.",
    "state",
    ("waiting", "running", "promoted", "refused", "unchanged", "failed"),
)
TRAINING_FAILED = Metric("stresswatch_training_failed", "gauge", "1 if the latest finished training failed.")

METRICS = (
    RECORDS,
    MENTIONS,
    RETRIES,
    STAGE_SECONDS,
    LATENCY,
    LAG,
    PARTITIONS,
    READY,
    MODEL,
    OPEN_ALERTS,
    DRIFT,
    TRAINING_REQUESTS,
    TRAINING_FAILED,
)
