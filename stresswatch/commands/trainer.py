"""`stresswatch trainer`."""

import signal
import sys
import time

import click

from streams.stages import wall_clock
from stresswatch.commands.label_options import recipe_option
from stresswatch.commands.options import settings_options
from stresswatch.learning import TICK, Learning, describe, require_training, train_pending
from stresswatch.settings import Settings
from warehouse import training


@click.command()
@click.option("--now", is_flag=True, help="Ask for training on the labels so far.")
@click.option("--once", is_flag=True, help="Stop when no request is left.")
@recipe_option
@settings_options("model", "language_models", "threads", "floor")
def command(now: bool, once: bool, recipe: str, settings: Settings) -> None:
    """Take training requests: adapt, gate, promote, and read recent posts again.

    `run` and `serve` start a trainer by themselves when a request waits. This is one that stands alone.
    """
    require_training()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with settings.open_store(create=not once) as store:
        learning, finished = Learning(store, settings), []
        if now:
            training.ask_now(store, wall_clock())
        while True:
            for request in train_pending(store, settings, recipe):
                click.echo(describe(request))
                finished.append(request.state)
            learning.chores()
            if once and not training.pending(store):
                break
            time.sleep(TICK)
    if not finished:
        click.echo("No training request was left for this trainer. --now asks for one.", err=True)
    if "failed" in finished:
        sys.exit(1)
