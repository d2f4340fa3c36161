"""`stresswatch train`: build the taggers from the research data, or a cross-media model."""

import tomllib
from datetime import datetime
from pathlib import Path

import click

from modelserver.errors import ModelError
from streams.sources import ReadOptions
from stresswatch import media
from stresswatch.commands.options import refuse_flags, settings_options
from stresswatch.commands.reading import reading_options
from stresswatch.extras import needing
from stresswatch.settings import Settings

_MODELS = ("fast", "accurate")


@click.command("train")
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="Where to write a folder for each tagger, or the cross-media model.",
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
@click.option(
    "--media", "cross_media", is_flag=True, help="Build a cross-media model. The flags below are its."
)
@click.option(
    "--text-encoder",
    default="fast",
    show_default=True,
    help="fast, accurate, a bundle's folder, or none for the paper's linguistic attributes alone.",
)
@click.option(
    "--image-encoder",
    default="facebook/dinov2-small",
    show_default=True,
    help="A DINOv2 model on the hub or in a folder, or none for the paper's visual attributes alone.",
)
@media.liwc_option
@settings_options("threads", "images")
@reading_options
def command(
    path: Path,
    out: Path,
    only: str | None,
    device: str,
    before: datetime | None,
    hold_out: tuple[str, ...],
    recipe: Path | None,
    cross_media: bool,
    text_encoder: str,
    image_encoder: str,
    liwc: Path | None,
    settings: Settings,
    read_options: ReadOptions,
) -> None:
    """Build the taggers from the folder PATH, which holds labelled/ and streams/.

    The shipped recipe needs a GPU. docs/models.md describes the folder, and a recipe for a CPU.

    With --media, PATH holds posts with a `label` each, and a CPU is enough. See docs/media.md.
    """
    if cross_media:
        refuse_flags("--media", "only", "device", "before", "hold_out", "recipe")
        text, image = (None if name.lower() == "none" else name for name in (text_encoder, image_encoder))
        media.train(path, out, settings, read_options, text_encoder=text, image_encoder=image, liwc=liwc)
        click.echo(out)
        return
    own = ("text_encoder", "image_encoder", "liwc", "threads", "images", *vars(read_options))
    refuse_flags("training a tagger. Add --media", *own)
    if not path.is_dir():
        raise click.UsageError(f"{path} is a file. Give the data folder, or add --media.")
    with needing("train"):
        from trainer import release
        from trainer.recipe import changed_recipe

    try:
        chosen = changed_recipe(tomllib.loads(recipe.read_text("utf-8")) if recipe else {})
    except ValueError as error:
        raise ModelError(f"{recipe} is not a recipe: {error}. docs/models.md lists its keys.") from error
    names = [only] if only else _MODELS
    job = release.Job(path, out, chosen, before.date().isoformat() if before else None, hold_out)
    release.build(job, names, device)
    for name in names:
        click.echo(out / name)
