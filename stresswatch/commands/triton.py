"""`stresswatch triton`."""

import logging
import signal
import sys
import time
from pathlib import Path

import click

from modelserver.errors import ModelError
from stresswatch.commands.options import settings_options
from stresswatch.settings import Settings
from warehouse.errors import StoreError

_LOOK_EVERY = 2.0  # Seconds.


@click.command()
@click.argument("repository", type=click.Path(file_okay=False, path_type=Path))
@click.option("--follow", is_flag=True, help="Keep running, and add each model that is promoted.")
@click.option("--gpu", is_flag=True, help="Serve in float16 on each GPU, in place of int8 on the CPU.")
@click.option(
    "--instances",
    type=click.IntRange(1),
    default=2,
    show_default=True,
    help="Copies of the model: one for each core that Triton may use, or so many on each GPU.",
)
@settings_options("model", "language_models")
def command(repository: Path, follow: bool, gpu: bool, instances: int, settings: Settings) -> None:
    """Write the serving model into a Triton model repository, as a new version.

    A server started with --model-control-mode poll loads it while the earlier version still answers.
    """
    from modelserver import triton_repository
    from modelserver.tagger import Tagger
    from stresswatch.serving import language_bundles, open_lineage

    with settings.open_store() as store:
        lineage = open_lineage(store, settings)
        others = language_bundles(settings)

        def write(written: str) -> str:
            version = lineage.serving()
            if version.id != written:
                for bundle in (*others, lineage.bundle(version)):
                    precision = "float16" if gpu else Tagger(bundle, 1).precision
                    triton_repository.write(
                        repository, bundle, precision, instances, gpu=gpu, beside=len(others)
                    )
                    click.echo(f"Model {bundle.model_id} ({precision}) is in {repository}.", err=True)
            return version.id

        written = write("")
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        while follow:
            time.sleep(_LOOK_EVERY)
            try:
                written = write(written)
            except (StoreError, ModelError, OSError) as error:
                logging.getLogger(__name__).warning("The repository will be written again: %s", error)
