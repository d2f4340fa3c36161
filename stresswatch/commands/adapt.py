"""`stresswatch adapt`."""

from dataclasses import replace
from pathlib import Path

import click
import msgspec

from modelserver.bundle import require_free
from modelserver.errors import ModelError
from stresswatch.commands.label_options import offsets_option, recipe_option, skip_bad_option
from stresswatch.commands.options import settings_options
from stresswatch.post_files import unlabelled_texts
from stresswatch.settings import Settings
from trainer.loop.offsets import Unit

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.argument("labels", type=_FILE)
@click.option(
    "--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="The new bundle's folder."
)
@click.option(
    "--unlabelled",
    type=_FILE,
    help="Posts of the new period, as `run` reads them. [default: the store's, or synthetic ones]",
)
@recipe_option
@offsets_option
@skip_bad_option
@settings_options("model", "threads")
def command(
    labels: Path,
    out: Path,
    unlabelled: Path | None,
    recipe: str,
    unit: Unit | None,
    skip_bad: bool,
    settings: Settings,
) -> None:
    """Teach a model the stressors in LABELS, and write the adapted bundle. Nothing is promoted.

    LABELS is our JSON Lines, or a file of doccano, Label Studio or MISE. Ten posts are enough.
    """
    from stresswatch.learning import require_training
    from stresswatch.models import open_bundle
    from trainer.loop import formats, gate
    from trainer.loop.stored import as_posts

    require_free(out)
    file = formats.read(labels, unit, skip_bad=skip_bad)
    for note in file.notes:
        click.echo(note, err=True)
    if not any(label.spans for label in file.labels):
        raise ModelError(f"No post in {labels} has a span, so there is no stressor to learn. Mark some.")
    require_training()
    parent = open_bundle(settings.model, settings.data)
    texts = unlabelled_texts(unlabelled) if unlabelled else _stored_texts(settings, parent.card.languages)
    click.echo(f"Adapting {parent.card.name} to {len(file.labels):,} labelled posts.", err=True)

    from trainer import adaptation, hardware
    from trainer.loop import candidate

    hardware.prepare(threads=settings.threads)
    posts = as_posts(file.labels)
    bundle = candidate.build(parent, candidate.Material(posts, texts), adaptation.RECIPES[recipe])
    scores = {}
    for check in gate.compare(parent, bundle, gate.Evidence(taught=posts), settings.threads):
        scores[gate.card_key(check.name)] = round(check.after, 4)
        if not check.passed:
            click.echo(f"Warning: {gate.failure(check)}. Check the labels.", err=True)
    replace(bundle, card=msgspec.structs.replace(bundle.card, scores=scores)).save(out)
    click.echo(out)


def _stored_texts(settings: Settings, languages: tuple[str, ...]) -> list[str]:
    from trainer.loop.stored import recent_texts

    if not settings.has_store():
        return []
    with settings.open_store(create=False) as store:
        return recent_texts(store, languages)
