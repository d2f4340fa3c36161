"""`stresswatch train`: build the models from the research data."""

import tomllib
from datetime import datetime
from pathlib import Path

import click

from modelserver.errors import ModelError

_MODELS = ("fast", "accurate")


@click.command("train")
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="Where to write a folder for each model.",
)
@click.option("--only", type=click.Choice(_MODELS), help="Build one model. [default: both]")
@click.option("--device", type=click.Choice(["cpu", "cuda"]), default="cpu", show_default=True)
@click.option("--before", type=click.DateTime(["%Y-%m-%d"]), help="Learn from nothing of this day or later.")
@click.option(
    "--hold-out",
    multiple=True,
    metavar="COMMUNITY",
    help="Leave out a community's labels, and score on them. May be repeated.",
)
@click.option(
    "--recipe",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A TOML file of changes to the shipped models' recipe.",
)
def command(
    folder: Path,
    out: Path,
    only: str | None,
    device: str,
    before: datetime | None,
    hold_out: tuple[str, ...],
    recipe: Path | None,
) -> None:
    """Build the models from FOLDER, which holds labelled/ and streams/.

    The shipped recipe needs a GPU. docs/models.md describes the folder, and a recipe for a CPU.
    """
    try:
        from trainer import release
        from trainer.recipe import changed_recipe
    except ModuleNotFoundError as error:
        raise ModelError(
            f"Training needs {error.name}. Install the training extra: pip install '.[train]'."
        ) from error

    try:
        chosen = changed_recipe(tomllib.loads(recipe.read_text("utf-8")) if recipe else {})
    except ValueError as error:
        raise ModelError(f"{recipe} is not a recipe: {error}. docs/models.md lists its keys.") from error
    names = [only] if only else _MODELS
    job = release.Job(folder, out, chosen, before.date().isoformat() if before else None, hold_out)
    release.build(job, names, device)
    for name in names:
        click.echo(out / name)
