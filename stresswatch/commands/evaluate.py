"""`stresswatch evaluate`: score a served model on labelled posts."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from modelserver.errors import ModelError
from stresswatch.commands.options import settings_options

if TYPE_CHECKING:
    from stresswatch.settings import Settings


@click.command("evaluate")
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="One JSON line for each set.")
@settings_options("model", "threads")
def command(settings: "Settings", paths: tuple[Path, ...], as_json: bool) -> None:
    """Print word, overlap and exact-span F1, and the scores of each head that has labels.

    Each of PATHS is a JSON Lines file of labelled posts, or the research data folder for all its test sets.
    """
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
        if as_json:
            click.echo(json.dumps({"set": name, "posts": len(posts)} | scores))
        else:
            click.echo(f"{name} ({len(posts):,} posts)")
            for metric, value in scores.items():
                click.echo(f"  {metric:<38}{value:.3f}")
