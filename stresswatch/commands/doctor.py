"""`stresswatch doctor`."""

import logging
import sys

import click

from modelserver.errors import ModelError
from streams.errors import InputError
from stresswatch.commands.options import settings_options
from stresswatch.settings import Settings
from warehouse.errors import StoreError


@click.command()
@settings_options("model", "language_models", "kafka_brokers", "kafka_topic")
def command(settings: Settings) -> None:
    """Check the data folder, the store, the model, Kafka and each route. Exits with 1 if any is wrong."""
    from stresswatch.checkup import checks

    logging.disable(logging.ERROR)  # The clients log each try at a connection.
    failed = False
    for name, check in checks(settings):
        try:
            click.echo(f"ok     {name}: {check()}")
        except (InputError, ModelError, StoreError, OSError) as error:
            click.echo(f"WRONG  {name}: {error}")
            failed = True
    sys.exit(failed)
