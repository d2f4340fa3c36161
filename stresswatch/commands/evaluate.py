"""`stresswatch evaluate`: score a served model on labelled posts."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from modelserver.errors import ModelError
from streams.sources import ReadOptions
from stresswatch import media
from stresswatch.commands.options import refuse_flags, settings_options
from stresswatch.commands.reading import reading_options
from stresswatch.extras import needing

if TYPE_CHECKING:
    from stresswatch.settings import Settings

_Scored = Iterator[tuple[str, int, dict[str, float]]]


@click.command("evaluate")
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="One JSON line for each set.")
@click.option(
    "--media-model",
    type=click.Path(path_type=Path),
    metavar="FOLDER",
    help="Score this cross-media model instead, on files of posts with a `label` each.",
)
@settings_options("model", "threads", "images")
@reading_options
def command(
    settings: "Settings",
    paths: tuple[Path, ...],
    as_json: bool,
    media_model: Path | None,
    read_options: ReadOptions,
) -> None:
    """Print word, overlap and exact-span F1, and the scores of each head that has labels.

    Each of PATHS is a JSON Lines file of labelled posts, or the research data folder for all its test sets.
    """
    if media_model:
        refuse_flags("--media-model", "model")
        scored = _score_media(settings, paths, media_model, read_options)
    else:
        refuse_flags("a tagger", "images", *vars(read_options))
        scored = _score_tagger(settings, paths)
    for name, posts, scores in scored:
        if as_json:
            click.echo(json.dumps({"set": name, "posts": posts} | scores))
        else:
            click.echo(f"{name} ({posts:,} posts)")
            for metric, value in scores.items():
                click.echo(f"  {metric:<38}{value:.3f}")


def _score_media(settings: "Settings", paths: Sequence[Path], folder: Path, options: ReadOptions) -> _Scored:
    with needing("media"):
        from trainer.media import scores
        from trainer.media.labelled import LabelledSet

    reader = media.open_reader(folder, settings)
    click.echo(f"Scoring the cross-media model {reader.model_id}.", err=True)
    for path in paths:
        posts = LabelledSet(str(path), media.read_labelled(path, options))
        yield posts.name, len(posts.labels), scores.evaluate(reader, posts)
        for line in media.image_faults(posts.image_faults):
            click.echo(line, err=True)


def _score_tagger(settings: "Settings", paths: Sequence[Path]) -> _Scored:
    from stresswatch.models import open_tagger
    from trainer import evaluation, labelled

    sets = []
    for path in paths:
        sets += list(evaluation.standard_sets(path)) if path.is_dir() else [(str(path), labelled.read(path))]
    tagger = open_tagger(settings.model, settings.data, settings.threads)
    click.echo(f"Scoring {tagger.card.name} ({tagger.model_id}) in {tagger.precision}.", err=True)
    for name, posts in sets:
        if not (scores := evaluation.evaluate(tagger, posts, name)):
            raise ModelError(f'{name} has no labels. A line looks like {{"text": "...", "spans": []}}.')
        yield name, len(posts), scores
