"""Wiring for the cross-media model. Its packages are an extra, so they are imported where they are used."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click
import msgspec

from streams.errors import InputError
from streams.sources import ReadOptions, Record
from stresswatch.extras import needing
from stresswatch.post_files import PostFiles
from warehouse.records import Post, Reject

if TYPE_CHECKING:
    from modelserver.media.reader import MediaReader
    from streams.media import MediaLines, MediaStage
    from stresswatch.settings import Settings

liwc_option = click.option(
    "--liwc",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Your own LIWC dictionary (.dic), in place of the open lexicons.",
)


def open_reader(folder: Path, settings: "Settings") -> "MediaReader":
    with needing("media"):
        from modelserver.media.images import ImageFolder
        from modelserver.media.model import MediaModel
        from modelserver.media.reader import MediaReader

    images = ImageFolder(settings.images) if settings.images else None
    reader = MediaReader(MediaModel.load(folder), images, settings.threads)
    if images and "image" not in reader.modalities:
        click.echo("The cross-media model learnt from no images, so it reads none.", err=True)
    if not images and "image" in reader.modalities:
        click.echo("No --images folder is given, so posts are read without their images.", err=True)
    return reader


def _configured_reader(settings: "Settings") -> "MediaReader | None":
    if settings.images and not settings.media_model:
        raise InputError("Only a cross-media model reads images. Give --media-model too, or no --images.")
    return open_reader(settings.media_model, settings) if settings.media_model else None


def configured_stage(settings: "Settings") -> "MediaStage | None":
    if not (reader := _configured_reader(settings)):
        return None
    from streams.media import MediaStage

    return MediaStage(reader)


def configured_lines(settings: "Settings", ahead: Iterable[Record]) -> "MediaLines | None":
    if not (reader := _configured_reader(settings)):
        return None
    from streams.media import MediaLines

    return MediaLines(reader, ahead)


def image_faults(faults: Counter[str]) -> Iterator[str]:
    """The lines of a summary."""
    for fault, count in faults.most_common():
        yield f"{count:,} posts were read without their image: {fault}."


def read_labelled(path: Path, options: ReadOptions) -> list[tuple[Post, str]]:
    """Each post with its label, or with an empty one.

    The model has no use for a community, so the label is read in its place, from any format of posts.
    """
    columns = dict(options.columns)
    columns["community"] = columns.pop("label", "label")
    files = _LabelledFiles([path], replace(options, columns=columns, community=None))
    posts = [(post, post.community.casefold()) for post in files.undeleted(files.posts())]
    if 0 < (unlabelled := sum(not label for _, label in posts)) < len(posts):
        click.echo(f"{unlabelled:,} posts have no label, and serve only as their authors' history.", err=True)
    return posts


class _LabelledFiles(PostFiles):
    def records(self) -> Iterator[Record]:
        """What the reader says of a community, it says of a label."""
        for record in super().records():
            if isinstance(record, Reject):
                yield msgspec.structs.replace(record, reason=record.reason.replace("community", "label"))
            else:
                yield record


def train(
    path: Path,
    out: Path,
    settings: "Settings",
    options: ReadOptions,
    *,
    text_encoder: str | None,
    image_encoder: str | None,
    liwc: Path | None,
) -> None:
    """Whatever can be refused is refused before the slow steps."""
    with needing("media,train"):
        from modelserver.bundle import require_free
        from modelserver.media.features import Parts
        from modelserver.media.images import ImageFolder
        from stresswatch.models import open_bundle
        from trainer import hardware
        from trainer.media import lexicons, training, vision
        from trainer.media.labelled import LabelledSet

    require_free(out)
    hardware.prepare(threads=settings.threads)
    images = ImageFolder(settings.images) if settings.images else None
    posts = LabelledSet(path.name, read_labelled(path, options))
    training.check_labels(posts.name, posts.labels)
    if not images and any(post.image for post in posts.posts):
        click.echo("No --images folder is given, so the model learns from no images.", err=True)
    lexicon = lexicons.liwc_lexicon(liwc) if liwc else lexicons.open_lexicon()
    bundle = open_bundle(text_encoder, settings.data) if text_encoder else None
    languages = bundle.card.languages if bundle else () if liwc else ("en",)
    image_encoder = image_encoder if images else None
    parts = Parts(lexicon, languages, bundle, vision.export(image_encoder) if image_encoder else None)
    named = f"{liwc.name}, under LIWC's own licence" if liwc else "Empath and VADER"
    try:
        model = training.train(
            posts, parts, images, settings.threads, lexicon=named, image_encoder=image_encoder
        )
    finally:
        for line in image_faults(posts.image_faults):
            click.echo(line, err=True)
    model.save(out)
    learnt = sum(model.card.labels.values())
    click.echo(f"Learnt from {learnt:,} posts' {', '.join(model.network.modalities)}.", err=True)
    if unread := len(posts.labels) - learnt:
        click.echo(f"{unread:,} posts had neither readable words nor an image.", err=True)
