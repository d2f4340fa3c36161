"""`stresswatch worker`."""

import click

from stresswatch.commands.options import settings_options
from stresswatch.settings import Settings


@click.command()
@settings_options(
    "model",
    "language_models",
    "threads",
    "device",
    "kafka_brokers",
    "kafka_topic",
    "metrics_host",
    "metrics_port",
)
def command(settings: Settings) -> None:
    """Read posts from the Kafka topic, store their stressors and deliver alerts, until stopped.

    Start as many as the topic has partitions. A worker waits out an outage of Kafka, Triton or ClickHouse,
    and commits an offset only once the store has the post. docs/operations.md has the rest.
    """
    cluster = settings.cluster()

    from streams import kafka_worker
    from streams.delivery.outbox import Outbox
    from streams.stages import Stages, wall_clock
    from stresswatch.logs import start_logging
    from stresswatch.media import configured_stage
    from stresswatch.serving import Serving
    from warehouse import analysts

    start_logging(settings)
    with settings.open_store() as store:
        if settings.clickhouse_url and settings.clickhouse_analyst_password:
            analysts.grant(store, settings.clickhouse_analyst_password.get_secret_value())
        stages = Stages(
            store,
            Serving(store, settings).tagger,
            settings.sensitivity(),
            clinical=settings.clinical,
            media=configured_stage(settings),
        )
        deliver = Outbox(store, settings.routes, wall_clock).flush
        kafka_worker.run(cluster, stages, deliver, (settings.metrics_host, settings.metrics_port))
