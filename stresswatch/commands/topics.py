"""`stresswatch topics`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click

from dashboards.selection import STEPS
from modelserver.bundle import require_free
from streams.errors import InputError
from streams.sources import ReadOptions
from stresswatch import topics
from stresswatch.commands.options import settings_options
from stresswatch.commands.reading import SOURCE, reading_options
from stresswatch.commands.topic_options import Finding, finding_options
from stresswatch.extras import needing
from stresswatch.post_files import INSPECT
from stresswatch.printing import echo_lines, echo_table
from stresswatch.settings import Settings
from trainer.topics import model as saved
from trainer.topics.encoder import Encoder
from trainer.topics.fitting import distinct
from trainer.topics.opening import open_encoder
from warehouse import alerts, themes
from warehouse.catalogue import Catalogue
from warehouse.themes import Interval, Themes, Written

_FOLDER = click.Path(file_okay=False, path_type=Path)
_FOR_FITTING = ("save", "adapt", "encoder", "tokens", "method", "max_topics", "seed")
_BARS = "▁▂▃▄▅▆▇█"
_MOST_BARS = 30


@click.command()
@click.argument("files", nargs=-1, type=SOURCE)
@click.option("--json", "as_json", is_flag=True, help="Print a JSON line for each topic.")
@click.option("--stressor", metavar="NAME", help="Of the store's posts, those that name this stressor.")
@click.option("--alert", metavar="ID", help="Of the store's posts, those behind this alert.")
@click.option("--step", type=click.Choice(list(STEPS)), help="Give each topic's course, by this interval.")
@click.option("--save", type=_FOLDER, help="Write the topic model to this new folder.")
@click.option("--using", type=_FOLDER, help="Assign the posts to the topics of this saved model.")
@click.option("--each-post", is_flag=True, help="Print a JSON line for each post of FILES, with its topic.")
@click.option("--adapt", type=_FOLDER, help="First adapt the encoder to FILES, and write it to this folder.")
@click.option("--epochs", type=click.IntRange(1, 100), default=1, show_default=True, help="For --adapt.")
@finding_options
@settings_options("floor", "threads")
@reading_options
def command(
    files: tuple[str, ...],
    as_json: bool,
    stressor: str | None,
    alert: str | None,
    step: str | None,
    save: Path | None,
    using: Path | None,
    each_post: bool,
    adapt: Path | None,
    epochs: int,
    finding: Finding,
    settings: Settings,
    read_options: ReadOptions,
) -> None:
    """Find the topics of the posts in FILES, or with no FILES the themes of the store's posts.

    Give - for standard input. Posts need a time only for --step. Nothing is written to the store.
    """
    _refuse_conflicts(files, read_options)
    for folder in filter(None, (save, adapt)):
        require_free(folder)
    if files:
        read = topics.read_posts(files, read_options, need_time=bool(step))
        # Whoever has the file can read every post, so here each one counts as an author.
        posts = [Written(post.text, place, post.time) for place, post in enumerate(read)]
    else:
        posts = _stored(settings, stressor, alert)
    documents = [topics.document(post.text, post.author) for post in posts]
    with needing("topics"):
        if using:
            model, encoder = saved.load(using)
            if not posts:
                raise InputError(f"There is no post to assign. {INSPECT}")
            ids = model.assign(Encoder(encoder, settings.threads).embed([one.text for one in documents]))
        else:
            texts = [documents[place].text for place in distinct(documents)]
            if adapt:
                finding = _adapted(finding, texts, adapt, epochs, settings.threads)
            encoder = finding.open_encoder(len(texts))
            recipe = replace(finding.recipe, floor=settings.floor)
            model, ids = topics.fit_topics(documents, encoder, recipe, settings.threads)
    if save:
        saved.save(model, encoder, save)
    interval = STEPS[step] if step else 0 if files else topics.suitable_step(posts)
    found = topics.summarise(model, ids, posts, documents, interval, 0 if files else settings.floor)
    if each_post:
        assigned = (None if topic == saved.NO_TOPIC else topic for topic in ids.tolist())
        echo_lines([{"id": post.id, "topic": topic} for post, topic in zip(read, assigned, strict=True)])
    elif as_json:
        echo_lines(found.themes)
    else:
        _echo_themes(found)
    left = 1 - sum(theme.posts for theme in found.themes) / len(posts)
    click.echo(
        f"{len(found.themes)} topics in {len(posts):,} posts, of which {left:.1%} have none.", err=True
    )


def _refuse_conflicts(files: Sequence[str], read_options: ReadOptions) -> None:
    context = click.get_current_context()
    given = {
        name
        for name in context.params
        if context.get_parameter_source(name) is click.core.ParameterSource.COMMANDLINE
    }
    if len(given & {"stressor", "alert"}) + bool(files) > 1:
        raise click.UsageError("Give only one of FILES, --stressor and --alert.")
    if not files and (given & {"each_post", "adapt"} or read_options != ReadOptions()):
        raise click.UsageError("--each-post, --adapt and the options for reading need FILES.")
    if "using" in given and given.intersection(_FOR_FITTING):
        raise click.UsageError("--using keeps the saved model as it is. Leave out the options that fit one.")
    if "epochs" in given and "adapt" not in given:
        raise click.UsageError("--epochs goes with --adapt.")
    if {"save", "adapt"} <= given and (
        context.params["adapt"].resolve().is_relative_to(context.params["save"].resolve())
    ):
        raise click.UsageError("--save and --adapt each need a folder of their own.")


def _stored(settings: Settings, stressor: str | None, alert: str | None) -> list[Written]:
    with settings.open_store(create=False) as store:
        if stressor is not None:
            sample = themes.stressor_posts(store, Catalogue(store).find(stressor).id)
        elif alert is None:
            sample = themes.all_posts(store)
        else:
            sample = themes.alert_posts(store, alerts.find(store, alert))
    if not sample.posts:
        raise InputError(themes.NO_POSTS)
    if sample.total > len(sample.posts):
        click.echo(f"The counts are of a sample of the {sample.total:,} posts.", err=True)
    return sample.posts


def _adapted(finding: Finding, texts: list[str], out: Path, epochs: int, threads: int | None) -> Finding:
    from trainer import hardware
    from trainer.topics.adaptation import adapt

    hardware.prepare(threads=threads)
    vectors = Encoder(open_encoder(finding.encoder), threads).embed(texts)
    before, after = adapt(finding.encoder, texts, vectors, out, epochs, finding.recipe.seed)
    click.echo(f"Wrote {out}. Held-out masked-token loss: {before:.2f} before, {after:.2f} after.", err=True)
    return finding._replace(encoder=str(out))


def _echo_themes(found: Themes) -> None:
    header = ["id", "posts", "words"]
    rows = [[theme.id, theme.posts, " ".join(theme.words)] for theme in found.themes]
    if found.step and rows:
        course = found.themes[0].course
        header.append(f"{course[0].time:%Y-%m-%d} to {course[-1].time:%Y-%m-%d}")
        rows = [[*row, _bars(theme.course)] for row, theme in zip(rows, found.themes, strict=True)]
    echo_table(header, rows)


def _bars(course: Sequence[Interval]) -> str:
    """A dot stands for no post, or for none that may be shown."""
    width = -(-len(course) // _MOST_BARS)
    sums = [sum(one.posts or 0 for one in course[at : at + width]) for at in range(0, len(course), width)]
    return "".join(_BARS[(len(_BARS) * posts - 1) // max(sums)] if posts else "·" for posts in sums)
