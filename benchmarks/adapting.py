"""What the two benchmarks of adaptation share: the recipes to compare, and running trials side by side."""

from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import click
from platformdirs import user_data_path

from modelserver.bundle import Bundle
from modelserver.runtime import cores
from stresswatch.models import open_bundle
from trainer import hardware
from trainer.adaptation import PAPER, Recipe

RECIPES = {
    "default": Recipe(),
    "default-no-inheritance": replace(Recipe(), inheritance=0, other_heads=0),
    "default-no-variations": replace(Recipe(), variations=0),
    "default-no-transplants": replace(Recipe(), transplants=0),
    "default-no-kin": replace(Recipe(), kin=False),
    "default-no-embeddings": replace(Recipe(), word_rate=0),
    "default-no-recentring": replace(Recipe(), recentre=False),
    "paper": PAPER,
    "paper-no-inheritance": replace(PAPER, inheritance=0),
    "paper-top-2": replace(PAPER, layers=2, dropout=False),
}

data_argument = click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
out_option = click.option("--out", required=True, type=click.Path(path_type=Path))
recipes_option = click.option(
    "--recipe", "recipes", multiple=True, type=click.Choice(list(RECIPES)), default=["default"]
)


@cache
def bundle(model: str) -> Bundle:
    return open_bundle(model, user_data_path("stresswatch"))


@contextmanager
def trials() -> Iterator[Callable[..., Iterator[Any]]]:
    """A `map` with a process of one thread on each core, which beats all cores on one trial."""
    with ProcessPoolExecutor(cores(), get_context("spawn"), hardware.prepare, ("cpu", 1)) as pool:
        yield pool.map


def row(*cells: object) -> None:
    click.echo("| " + " | ".join(f"{x:.3f}" if isinstance(x, float) else str(x) for x in cells) + " |")
